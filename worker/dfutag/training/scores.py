"""How good a set of predictions is."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from dfutag.training.classifier import Flags, Vector

_BINS = 10


class Detection(BaseModel):
    precision: float
    recall: float
    f1: float
    support: int


class Bin(BaseModel):
    confidence: float
    accuracy: float
    units: int


class Calibration(BaseModel):
    expected_error: float
    bins: list[Bin]


class ActScores(BaseModel):
    units: int
    accuracy: float
    macro_f1: float  # over the acts that occur or were predicted
    acts: dict[str, Detection]  # commonest first
    confusion: list[list[int]]  # rows are true acts and columns predicted ones, in the order of `acts`


def detection(predicted: Flags | Sequence[bool], actual: Flags | Sequence[bool]) -> Detection:
    precision, recall, f1, _ = precision_recall_fscore_support(actual, predicted, average="binary", zero_division=0)
    return Detection(precision=precision, recall=recall, f1=f1, support=int(np.sum(actual)))


def act_scores(predicted: Sequence[str], actual: Sequence[str]) -> ActScores:
    guesses, truths = np.array(predicted), np.array(actual)
    names = sorted({*predicted, *actual}, key=lambda act: (-np.sum(truths == act), act))
    acts = {act: detection(guesses == act, truths == act) for act in names}
    return ActScores(
        units=len(truths),
        accuracy=float(np.mean(guesses == truths)),
        macro_f1=float(np.mean([scores.f1 for scores in acts.values()])),
        acts=acts,
        confusion=confusion_matrix(truths, guesses, labels=names).tolist() if len(names) > 1 else [[len(truths)]],
    )


def calibration(confidences: Vector, right: Flags) -> Calibration:
    """In ten bins of equal width."""
    numbers = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    members = [numbers == number for number in np.unique(numbers)]
    bins = [Bin(confidence=confidences[m].mean(), accuracy=right[m].mean(), units=m.sum()) for m in members]
    error = sum(abs(one.confidence - one.accuracy) * one.units for one in bins) / len(right)
    return Calibration(expected_error=error, bins=bins)
