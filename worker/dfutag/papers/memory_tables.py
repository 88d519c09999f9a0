"""The memory-based paper's results on Switchboard, beside its own figures."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dfutag.papers.tables import Plot, Table, percent
from dfutag.schemas.corpus import Corpus, units_of
from dfutag.schemas.manifest import MemoryOptions
from dfutag.tagging.bigrams import bigrams_of, slot_numbers
from dfutag.tagging.memory import MemoryTagger
from dfutag.training.corpora import read_corpus
from dfutag.training.examples import batch_of
from dfutag.training.memory import remember
from dfutag.training.parallel import in_parallel
from dfutag.training.plots import line_plot
from dfutag.training.switchboard import Continuations

_SAMPLE_UNITS = 5_000
_CONFUSED = ("sd", "sv", "b", "%", "aa")
_PAPER_BEST: dict[str, Any] = {"bigrams": "slots", "slots": 30, "k": 3}

# Name, the + tag, what differs from the paper's best setting, and the paper's accuracy.
_Setting = tuple[str, Continuations, dict[str, Any], str]
_BEST: _Setting = ("30 slots, sum, k=3, + dropped", "drop", {}, "72.32")
_SET: _Setting = ("set, + dropped", "drop", {"bigrams": "set"}, "")
_SETTINGS: tuple[_Setting, ...] = (
    _BEST,
    ("13 slots, sum", "drop", {"slots": 13}, ""),
    ("20 slots, XOR", "drop", {"slots": 20, "hash": "xor"}, ""),
    ("empty slots match", "drop", {"empty_slots_match": True}, ""),
    ("+ kept", "keep", {}, ""),
    ("+ merged", "merge", {}, ""),
    ("k=1", "drop", {"k": 1}, ""),
    ("k=5", "drop", {"k": 5}, ""),
    ("history only", "drop", {"bigrams": "none"}, "46.48"),
    ("bigrams only", "drop", {"history": False}, "63.72"),
    _SET,
    ("set, + merged", "merge", _SET[2], ""),
)

_Outcome = tuple[list[str], list[str], list[str]]  # true acts; predicted with gold history; with its own


@cache
def _splits(folder: Path, continuations: Continuations) -> tuple[Corpus, Corpus]:
    return read_corpus(folder, "train", continuations), read_corpus(folder, "test", continuations)


def _draw(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """The rest, and whole conversations that come to about 5,000 utterances."""
    shuffled = [corpus[number] for number in np.random.default_rng(seed).permutation(len(corpus))]
    totals = np.cumsum([len(units_of([thread])) for thread in shuffled])
    count = 1 + int(np.abs(totals - min(_SAMPLE_UNITS, totals[-1] // 5)).argmin())
    return shuffled[count:], shuffled[:count]


def _run(folder: Path, setting: _Setting, sample: int | None) -> _Outcome:
    """On the standard test split, or on a sample held out of the training conversations."""
    train, test = _splits(folder, setting[1])
    if sample is not None:
        train, test = _draw(train, sample)
    tagger = MemoryTagger(remember(train, "paper", MemoryOptions(**_PAPER_BEST | setting[2])))
    names = np.array(tagger.bundle.manifest.acts)
    gold, own = (names[tagger.tag(batch_of(test, True, gold_history)).acts].tolist() for gold_history in (True, False))
    return [unit.act for unit in units_of(test)], gold, own


def _accuracies(outcome: _Outcome) -> list[float]:
    return [float(np.mean(np.array(outcome[0]) == predicted)) for predicted in outcome[1:]]


def memory_tables(folder: Path, samples: int) -> Iterator[Table | Plot]:
    yield from _collisions(_splits(folder, "drop")[0])
    calls = [(folder, setting, sample) for setting in _SETTINGS for sample in (0, None)]
    outcomes = in_parallel("Trying settings", _run, calls)
    on_sample, on_test = outcomes[::2], outcomes[1::2]
    rows = [
        (setting[0], *map(percent, _accuracies(one) + _accuracies(other)), setting[3])
        for setting, one, other in zip(_SETTINGS, on_sample, on_test, strict=True)
    ]
    majority = [percent(np.mean(np.array(outcome[0]) == "sd")) for outcome in outcomes[:2] for _ in range(2)]
    header = (
        "Setting",
        "Sample, gold history",
        "Sample, predicted",
        "Test split, gold",
        "Test split, predicted",
        "Paper",
    )
    yield Table("Accuracy by setting", header, [*rows, ("always sd", *majority, "35")])
    if samples:
        yield _spread(folder, samples)
    yield _confusion(on_sample[0])


def _spread(folder: Path, samples: int) -> Table:
    calls = [(folder, setting, sample) for setting in (_BEST, _SET) for sample in range(samples)]
    accuracies = np.array([_accuracies(outcome) for outcome in in_parallel("Varying the sample", _run, calls)])
    rows = [
        (
            setting[0],
            *(f"{percent(a.mean())} ± {percent(a.std())} ({percent(a.min())} to {percent(a.max())})" for a in some.T),
        )
        for setting, some in zip((_BEST, _SET), np.split(accuracies, 2), strict=True)
    ]
    title = f"{samples} samples of 5,000 utterances: mean ± standard deviation (range)"
    return Table(title, ("Setting", "Gold history", "Predicted history"), rows)


def _confusion(outcome: _Outcome) -> Table:
    true, gold, own = map(np.array, outcome)
    rows = [
        (act, *(f"{np.sum(gold[true == act] == other)} / {np.sum(own[true == act] == other)}" for other in _CONFUSED))
        for act in _CONFUSED
    ]
    return Table("Confusion at the paper's best setting, with gold / predicted history", ("True act", *_CONFUSED), rows)


def _collisions(corpus: Corpus) -> Iterator[Table | Plot]:
    """The share of an utterance's distinct bigrams that a later one overwrites."""
    batch, sizes = batch_of(corpus, True), list(range(10, 31))
    units, keys = bigrams_of(batch)
    distinct = len(np.unique(keys + units.astype(np.uint64)))
    rates: dict[str, Sequence[float]] = {}
    for name in ("sum", "xor"):
        slots = (slot_numbers(batch, MemoryOptions(slots=size, hash=name)) for size in sizes)
        rates[name] = [100 * (1 - len(np.unique(units * max(sizes) + numbers)) / distinct) for numbers in slots]
    rows = [(name, *(f"{rate:.1f}" for rate in line[::5])) for name, line in rates.items()]
    yield Table("Bigrams overwritten, per cent", ("Hash", *(f"{size} slots" for size in sizes[::5])), rows)
    yield Plot("collisions.svg", line_plot(sizes, rates, "slots", "bigrams overwritten, %"))
