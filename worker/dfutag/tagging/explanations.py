"""Why a unit got its act: the cascade's steps and the heaviest features, or the nearest training units."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dfutag.tagging.batch import Batch
from dfutag.tagging.bigrams import Queries
from dfutag.tagging.features import features_of
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.memory import MemoryTagger
from dfutag.tagging.svm import SvmTagger
from dfutag.text.symbols import symbol

_LARGEST_COUNT = 255  # a part this small is a count or a flag; no word's symbol is


class Step(NamedTuple):
    act: str
    probability: float
    threshold: float


class SvmExplanation(NamedTuple):
    act: str
    steps: list[Step]  # every act, in the cascade's order
    features: list[tuple[str, float]]  # the log-odds that each gave the act, heaviest first


class Neighbour(NamedTuple):
    distance: float
    votes: dict[str, int]
    words: str


def weighed_features(tagger: SvmTagger, batch: Batch) -> Iterator[tuple[int, str, int]]:
    """Each feature of a tagged batch that the model knows: its unit, its name in words, and its row of weights."""
    acts = [*tagger.bundle.manifest.acts, *batch.given_acts.values()]
    spellings = batch.tokens.spellings | {symbol(act): act for act in acts}
    for template in tagger.templates:
        units, parts = features_of(template, batch)
        rows = tagger.vocabulary.rows(keys_of(template, parts))
        known = rows.nonzero()[0]
        tuples = np.array([part[known] for part in parts], np.uint64).T.tolist()
        for unit, row, values in zip(units[known].tolist(), rows[known].tolist(), tuples, strict=True):
            words = (str(value) if value <= _LARGEST_COUNT else spellings.get(value, "?") for value in values)
            yield unit, f"{template}: {' '.join(words)}", row


def explain_svm(tagger: SvmTagger, batch: Batch) -> Iterator[SvmExplanation]:
    names, (acts, scores), rule = tagger.bundle.manifest.acts, tagger.score(batch), tagger.rule
    weights: list[Counter[str]] = [Counter() for _ in acts]
    for unit, name, row in weighed_features(tagger, batch):
        weights[unit][name] += tagger.weights[row, acts[unit]].item()
    for unit, act in enumerate(acts):
        steps = [Step(names[a], expit(scores[unit, a]), expit(rule.thresholds[a])) for a in rule.order]
        yield SvmExplanation(names[act], steps, sorted(weights[unit].items(), key=lambda pair: -abs(pair[1])))


def explain_memory(tagger: MemoryTagger, batch: Batch) -> Iterator[list[Neighbour]]:
    """For each unit, the instances that voted."""
    acts, words = tagger.bundle.manifest.acts, tagger.bundle.arrays["words"].tobytes().decode().split("\n")
    queries = Queries(batch, tagger.options)
    for unit in batch.units.tolist():
        found = tagger.neighbours(queries, unit)
        ballots = tagger.instances.votes[found.instances[: found.voters]].toarray()
        yield [
            Neighbour(distance, {acts[act]: int(ballot[act]) for act in ballot.nonzero()[0]}, words[instance])
            for instance, distance, ballot in zip(found.instances, found.distances, ballots, strict=False)
        ]
