"""The cascade paper's tables, beside its own figures."""

from collections.abc import Iterator

import numpy as np

from dfutag.papers import cascade_experiment as experiment
from dfutag.papers.cascade_experiment import ACTS, MINORITY, SYSTEMS, Predictions
from dfutag.papers.tables import Table, percent
from dfutag.schemas.corpus import Corpus, units_of
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.explanations import known_features
from dfutag.tagging.svm import SvmTagger
from dfutag.text.symbols import Indices
from dfutag.training.classifier import Flags, Vector
from dfutag.training.search import Search

_PAPER_ACCURACY = {"bas": "91.3", "dac": "91.7", "dac-mp": "91.8", "dac-cmp": "92.2"}
_PAPER_MINORITY_F1 = {"bas": "40.7", "dac": "50.0", "dac-mp": "54.2", "dac-cmp": "54.2"}
_PAPER_POWER_F1 = {"none": "50.0", "bas": "52.6", "dac-cmp": "54.2", "gold": "65.8"}
_RESAMPLES = 1_000
_HEAVIEST = 8


class _Bootstrap:
    """Scores on the corpus (entry 0) and on resamples of its threads. Every system gets the same resamples."""

    def __init__(self, threads: Indices) -> None:
        self._threads, count = threads, threads.max() + 1
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        self._draws = np.vstack([np.ones(count), draws])

    def _count(self, flags: Flags) -> Vector:
        counts: Vector = self._draws @ np.bincount(self._threads, flags)
        return counts

    def accuracy(self, right: Flags) -> Vector:
        return self._count(right) / self._count(np.ones_like(right))

    def detection(self, predicted: Flags, actual: Flags) -> tuple[Vector, Vector, Vector]:
        """Precision, recall and F1."""
        hits, claimed, there = self._count(predicted & actual), self._count(predicted), self._count(actual)
        return hits / claimed.clip(1), hits / there.clip(1), 2 * hits / (claimed + there).clip(1)


def _interval(scores: Vector) -> str:
    low, high = np.percentile(scores[1:], [2.5, 97.5])
    return f"{percent(scores[0])} [{percent(low)}, {percent(high)}]"


def _spread(scores: Vector) -> str:
    return f"{percent(scores.mean())} ± {percent(scores.std())}"


def _error_reduction(scores: Vector, baseline: Vector) -> Vector:
    reduction: Vector = (scores - baseline) / (1 - baseline).clip(1e-9)
    return reduction


def cascade_tables(corpus: Corpus, search: Search, samples: int) -> Iterator[Table]:
    corpus = experiment.in_four_acts(corpus)
    with_power = sum(bool(unit.overt_power) for unit in units_of(corpus)) >= 20
    predictions = experiment.cross_validate(corpus, search, with_power)
    yield from _whole_corpus(predictions)
    yield _heaviest_features(corpus, search)
    if samples:
        drawn = (experiment.paper_sized_sample(corpus, seed) for seed in range(samples))
        yield _samples([experiment.cross_validate(sample, search, with_power=False) for sample in drawn])


def _whole_corpus(predictions: Predictions) -> Iterator[Table]:
    bootstrap, labels, acts = _Bootstrap(predictions.threads), predictions.labels, predictions.acts
    accuracy: dict[str, Vector] = {system: bootstrap.accuracy(acts[system] == labels) for system in SYSTEMS}
    yield Table(
        f"Accuracy on {len(labels):,} units, with 95% intervals",
        ("System", "Accuracy", "Error reduction over BAS", "Paper's accuracy"),
        [
            (s.upper(), _interval(accuracy[s]), _interval(_error_reduction(accuracy[s], accuracy["bas"])), paper)
            for s, paper in _PAPER_ACCURACY.items()
        ],
    )
    rows = []
    scores: dict[str, tuple[Vector, Vector, Vector]]
    for act in np.argsort(np.bincount(labels), kind="stable"):
        scores = {system: bootstrap.detection(acts[system] == act, labels == act) for system in SYSTEMS}
        for system, (precision, recall, f1) in scores.items():
            paper = _PAPER_MINORITY_F1[system] if ACTS[act] == MINORITY else ""
            reduction = _interval(_error_reduction(f1, scores["bas"][2]))
            name = f"{ACTS[act]} ({percent(np.mean(labels == act))}%)" if system == "bas" else ""
            rows.append(
                (name, system.upper(), percent(precision[0]), percent(recall[0]), _interval(f1), reduction, paper)
            )
    yield Table("Each act", ("Act", "System", "Precision", "Recall", "F1", "F1 error reduction", "Paper's F1"), rows)

    if predictions.power:
        scores = {given: bootstrap.detection(found, predictions.is_power) for given, found in predictions.power.items()}
        yield Table(
            f"Overt displays of power ({predictions.is_power.sum():,} units)",
            ("Acts given", "Precision", "Recall", "F1", "Paper's F1"),
            [
                (given.upper(), percent(precision[0]), percent(recall[0]), _interval(f1), _PAPER_POWER_F1[given])
                for given, (precision, recall, f1) in scores.items()
            ],
        )


def _samples(runs: list[Predictions]) -> Table:
    minority, scores = ACTS.index(MINORITY), {}
    for system in SYSTEMS:
        found = [(_Bootstrap(run.threads), run.acts[system], run.labels) for run in runs]
        accuracy = [bootstrap.accuracy(acts == labels)[0] for bootstrap, acts, labels in found]
        detections = [np.array(b.detection(acts == minority, labels == minority))[:, 0] for b, acts, labels in found]
        scores[system] = np.column_stack([accuracy, detections]).T  # (4, samples)
    return Table(
        f"{len(runs)} samples of the paper's size and skew: mean ± standard deviation",
        ("System", "Accuracy", "Paper", f"{MINORITY} precision", "Recall", "F1", "Paper", "F1 error reduction"),
        [
            (
                *(system.upper(), _spread(accuracy), _PAPER_ACCURACY[system], _spread(precision), _spread(recall)),
                *(_spread(f1), _PAPER_MINORITY_F1[system], _spread(_error_reduction(f1, scores["bas"][3]))),
            )
            for system, (accuracy, precision, recall, f1) in scores.items()
        ],
    )


def _heaviest_features(corpus: Corpus, search: Search) -> Table:
    trained = experiment.train_as_the_paper(corpus, search)
    tagger = SvmTagger(trained.bundle, TaggingSettings())
    features = known_features(trained.examples.batch, tagger.templates, tagger.vocabulary, ACTS)
    names = {row: name for _, name, row in features}
    heaviest = np.argsort(-tagger.weights[:, : len(ACTS)], axis=0, kind="stable")[:_HEAVIEST]
    rows = [[f"`{names.get(row, '')}`" for row in rank] for rank in heaviest.tolist()]
    return Table("Each act's heaviest features", ACTS, rows)
