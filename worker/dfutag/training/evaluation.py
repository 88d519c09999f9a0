"""Scores a model on a corpus, through the same pipeline as the worker and so under live conditions."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.corpus import Corpus, has_speakers, units_of
from dfutag.schemas.errors import DfutagError, Rejected
from dfutag.schemas.events import Email, Event, EventType, Turn
from dfutag.schemas.limits import MAX_UNITS
from dfutag.tagging.tagger import Tagger
from dfutag.text.turns import cut_turn
from dfutag.training.corpora import unify_acts
from dfutag.training.examples import batch_of
from dfutag.training.scores import ActScores, Calibration, Detection, act_scores, calibration, detection

_WORST_ERRORS = 40


class Mistake(BaseModel):
    thread_id: str
    text: str
    act: str
    predicted: str
    confidence: float


class Evaluation(ActScores):
    model: str
    history: str  # predicted or gold
    calibration: Calibration
    overt_power: Detection | None
    mailex_requests: Detection | None  # either request act, against the Request_* events of MailEx's own labellers
    turn_cutting: Detection | None  # the boundaries between units, when each turn arrives whole
    worst_errors: list[Mistake]  # the most confident


class _Guess(NamedTuple):
    act: str
    confidence: float
    overt_power: bool | None


def events_of(corpus: Corpus, event_type: EventType) -> Iterator[Event]:
    """The corpus as it would arrive, already cut into units."""
    for number, thread in enumerate(corpus):
        for message in thread.messages:
            for start in range(0, max(len(message.units), 1), MAX_UNITS):
                texts = [unit.text for unit in message.units[start : start + MAX_UNITS]]
                if event_type == "turn":
                    yield Turn(thread_id=str(number), speaker=message.speaker, units=[*texts])
                else:
                    yield Email(thread_id=str(number), sender=message.speaker, units=[*texts])


def evaluate(corpus: Corpus, tagger: Tagger, event_type: EventType, gold_history: bool = False) -> Evaluation:
    gold = units_of(unify_acts(corpus, known=tagger.bundle.manifest.acts))
    if {unit.act for unit in gold}.isdisjoint(tagger.bundle.manifest.acts):
        raise DfutagError(f"{tagger.version} knows none of the corpus's acts. Name a model that does with --model.")
    guesses = _from_gold_history(corpus, tagger) if gold_history else _live(corpus, tagger, event_type)

    thread_ids = [thread.thread_id for thread in corpus for _ in units_of([thread])]
    rows = list(zip(thread_ids, gold, guesses, strict=True))
    mistakes = [
        Mistake(thread_id=thread_id, text=unit.text, act=unit.act, predicted=guess.act, confidence=guess.confidence)
        for thread_id, unit, guess in rows
        if unit.act != guess.act
    ]
    power = [(g.overt_power, u.overt_power) for _, u, g in rows if None not in (g.overt_power, u.overt_power)]
    requests = [
        (guess.act.startswith("REQUEST"), any(label.startswith("Request") for label in unit.source_labels))
        for thread_id, unit, guess in rows
        if thread_id.startswith("mailex/")
    ]
    right = np.array([unit.act == guess.act for _, unit, guess in rows])
    return Evaluation(
        **dict(act_scores([guess.act for guess in guesses], [unit.act for unit in gold])),
        model=tagger.version,
        history="gold" if gold_history else "predicted",
        calibration=calibration(np.array([guess.confidence for guess in guesses]), right),
        overt_power=detection(*np.array(power).T) if power else None,
        mailex_requests=detection(*np.array(requests).T) if requests else None,
        turn_cutting=turn_cutting(corpus) if event_type == "turn" and has_speakers(corpus) else None,
        worst_errors=sorted(mistakes, key=lambda mistake: -mistake.confidence)[:_WORST_ERRORS],
    )


def _live(corpus: Corpus, tagger: Tagger, event_type: EventType) -> list[_Guess]:
    guesses = []
    for outcome in filter(None, Pipeline({event_type: tagger}).tag(events_of(corpus, event_type), {})):
        if isinstance(outcome, Rejected):
            raise outcome
        guesses += [_Guess(unit.act, unit.confidence, unit.overt_power) for unit in outcome.units if unit.unit_count]
    return guesses


def _from_gold_history(corpus: Corpus, tagger: Tagger) -> list[_Guess]:
    manifest = tagger.bundle.manifest
    tags = tagger.tag(batch_of(corpus, manifest.uses_speakers, gold_history=True))
    return [_Guess(manifest.acts[act], sure, None) for act, sure in zip(tags.acts, tags.confidences, strict=True)]


def boundaries(found: set[tuple[int, int]], true: set[tuple[int, int]]) -> Detection | None:
    either = list(found | true)
    return detection([place in found for place in either], [place in true for place in either]) if either else None


def turn_cutting(corpus: Corpus) -> Detection | None:
    found, true = set(), set()
    for number, message in enumerate(message for thread in corpus for message in thread.messages):
        texts = [unit.text for unit in message.units]
        true |= {(number, start) for start in accumulate(len(text) + 1 for text in texts[:-1])}
        found |= {(number, start) for start, _ in cut_turn(" ".join(texts))[1:]}
    return boundaries(found, true)
