"""Trains a memory bundle: stores the instances, and weighs their features by gain ratio."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from dfutag.schemas.corpus import Corpus, units_of
from dfutag.schemas.manifest import MemoryManifest, MemoryOptions
from dfutag.tagging.bigrams import history_of, sets_of, slots_of
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.memory import RARE_MEMBER_WEIGHT, MemoryTagger, value_keys
from dfutag.text.symbols import Indices, Symbols
from dfutag.training.classifier import fit_sigmoid
from dfutag.training.examples import batch_of, examples_of

Arrays = dict[str, NDArray[Any]]

_CALIBRATION_UNITS = 3_000
_AS_VOTED = np.array([1.0, 0.0])
HEAVIEST_MEMBER = 100
MEMBER_POWER = 0.5
SET_SHARE = 4.0


def _bits(counts: NDArray[Any]) -> float:
    """The information in a sample with these counts: its size times its entropy."""
    counts = np.sort(counts[counts > 0]).astype(float)
    return float(counts.sum() * np.log2(counts.sum()) - (counts * np.log2(counts)).sum())


def gain_ratio(values: NDArray[Any], labels: Indices) -> float:
    """What a feature tells of the class, over what it could tell at most; 0 for a feature with one value."""
    _, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 0.0
    together = np.unique(numbers * (labels.max() + 1) + labels, return_counts=True)[1]
    gain = _bits(np.bincount(labels)) + _bits(counts) - _bits(together)
    return gain / _bits(counts) if gain > 1e-12 * len(values) else 0.0


def _member_weights(sets: csr_array, labels: Indices) -> NDArray[np.int16]:
    """Weigh each bigram by the information gain of having it."""
    by_class = (sets.T @ csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))).tocoo()
    bigrams, classes = by_class.coords
    expected = by_class.sum(axis=1)[bigrams] * np.bincount(labels)[classes] / len(labels)
    gains = np.bincount(bigrams, by_class.data * np.log(by_class.data / expected)).clip(0)
    scaled = HEAVIEST_MEMBER * (gains / max(gains.max(), 1e-9)) ** MEMBER_POWER
    return np.rint(scaled).clip(RARE_MEMBER_WEIGHT).astype(np.int16)


def store(table: Symbols, labels: Indices, sets: list[Symbols] | None = None) -> Arrays:
    """The arrays of a bundle for these instances (units, features). Repeats are stored once, with their votes."""
    known, values = np.unique(value_keys(table), return_inverse=True)
    values = values.reshape(table.shape).astype(np.int32)
    weights = np.array([gain_ratio(column, labels) for column in table.T])
    seen: dict[bytes, int] = {}
    contents = (row.tobytes() + (sets[unit].tobytes() if sets else b"") for unit, row in enumerate(values))
    instances = np.array([seen.setdefault(content, len(seen)) for content in contents])
    firsts = np.unique(instances, return_index=True)[1]
    votes = coo_array((np.ones(len(labels), np.int32), (instances, labels))).tocsr()
    arrays = {"value_keys": known, "values": values[firsts], "weights": weights, "confidence": _AS_VOTED}
    arrays |= {"vote_bounds": votes.indptr, "vote_acts": votes.indices, "votes": votes.data}
    if sets:
        keys, members = np.unique(np.concatenate(sets), return_inverse=True)
        matrix = csr_array((np.ones(len(members)), members, np.cumsum([0, *map(len, sets)])))
        kept = matrix[firsts]
        arrays |= {"member_keys": keys, "member_weights": _member_weights(matrix, labels)}
        arrays |= {"set_bounds": kept.indptr.astype(np.int32), "members": kept.indices.astype(np.int32)}
        arrays["set_weight"] = np.array([SET_SHARE * weights.sum() or 1.0])
    return arrays


def remember(corpus: Corpus, name: str, options: MemoryOptions) -> Bundle:
    """A bundle whose confidence is the bare share of the vote."""
    examples = examples_of(corpus)
    batch = examples.batch
    first_seen = np.argsort(np.unique(examples.labels, return_index=True)[1])
    table = np.hstack([history_of(batch, batch.units)[:, : None if options.history else 0], slots_of(batch, options)])
    arrays = store(table, first_seen.argsort()[examples.labels], sets_of(batch) if options.bigrams == "set" else None)
    manifest = MemoryManifest(
        name=name,
        acts=[examples.acts[act] for act in first_seen],
        counts=[examples.counts[act] for act in first_seen],
        uses_speakers=examples.uses_speakers,
        options=options,
    )
    return Bundle(manifest, arrays)


def train_memory(corpus: Corpus, name: str, options: MemoryOptions) -> Bundle:
    """Remember the corpus, and calibrate confidence by tagging a few of its threads from the rest."""
    bundle = remember(corpus, name, options)
    every = max(5, sum(bundle.manifest.counts) // _CALIBRATION_UNITS)
    held_ids = {thread.thread_id for thread in corpus[::every]}
    held, rest = ([thread for thread in corpus if (thread.thread_id in held_ids) == side] for side in (True, False))
    if len(units_of(held)) < 100 or len({unit.act for unit in units_of(rest)}) < 2:
        return bundle
    partial = remember(rest, name, options)
    tags = MemoryTagger(partial).tag(batch_of(held, partial.manifest.uses_speakers))
    right = np.array(partial.manifest.acts)[tags.acts] == [unit.act for unit in units_of(held)]
    log_odds = np.log(tags.confidences / (1 - tags.confidences))
    return Bundle(bundle.manifest, bundle.arrays | {"confidence": fit_sigmoid(log_odds[:, None], right).round(4)})
