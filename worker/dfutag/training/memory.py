"""Trains a memory bundle: stores the instances, and weighs their features by gain ratio."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.special import entr

from dfutag.schemas.corpus import Corpus, units_of
from dfutag.schemas.manifest import MemoryManifest, MemoryOptions
from dfutag.tagging.batch import Batch
from dfutag.tagging.bigrams import Queries
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.memory import MemoryTagger, value_keys
from dfutag.tagging.neighbours import MEMBER_STEPS
from dfutag.text.symbols import Indices, Symbols
from dfutag.training.classifier import fit_sigmoid
from dfutag.training.examples import batch_of, examples_of

Arrays = dict[str, NDArray[Any]]

_CALIBRATION_UNITS = 3_000
_AS_VOTED = np.array([1.0, 0.0])
_HALF_TRUSTED = 10  # a bigram seen this often gets half its gain ratio
_SET_EMPHASIS = 1.4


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
    """Weigh each bigram by the gain ratio of having it, which a rare one has mostly by chance."""
    having = (sets.T @ csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))).tocoo()
    (bigrams, classes), total, class_counts = having.coords, len(labels), np.bincount(labels)
    seen = having.sum(axis=1)
    # Counts, through entr(n) = -n log n; a class that never has the bigram adds nothing to the sum.
    by_class = entr(class_counts[classes]) - entr(having.data) - entr(class_counts[classes] - having.data)
    split = entr(seen) + entr(total - seen) - entr(total)
    ratios = ((split + np.bincount(bigrams, by_class, len(seen))) / split.clip(1e-9)).clip(0, 1)
    weights: NDArray[np.int16] = np.rint(MEMBER_STEPS * _SET_EMPHASIS * ratios * seen / (seen + _HALF_TRUSTED))
    return weights.astype(np.int16)


def store(table: Symbols, sets: list[Symbols], labels: Indices) -> tuple[Arrays, Indices]:
    """The arrays of a bundle for these units, and the unit that each instance first was. Repeats are stored once."""
    known, values = np.unique(value_keys(table), return_inverse=True)
    values = values.reshape(table.shape).astype(np.int32)
    member_keys, members = np.unique(np.concatenate(sets), return_inverse=True)
    bounds = np.cumsum([0, *map(len, sets)])
    membership = csr_array((np.ones(len(members)), members, bounds), (len(sets), len(member_keys)))

    seen: dict[bytes, int] = {}
    contents = (row.tobytes() + some.tobytes() for row, some in zip(values, sets, strict=True))
    instances = np.array([seen.setdefault(content, len(seen)) for content in contents])
    firsts = np.unique(instances, return_index=True)[1]
    votes, kept = coo_array((np.ones(len(labels), np.int32), (instances, labels))).tocsr(), membership[firsts]
    return {
        "value_keys": known,
        "values": values[firsts],
        "weights": np.array([gain_ratio(column, labels) for column in table.T]),
        "member_keys": member_keys,
        "member_weights": _member_weights(membership, labels),
        "set_bounds": kept.indptr.astype(np.int32),
        "members": kept.indices.astype(np.int32),
        "vote_bounds": votes.indptr,
        "vote_acts": votes.indices,
        "votes": votes.data,
        "confidence": _AS_VOTED,
    }, firsts


def _words_of(batch: Batch, units: Indices) -> NDArray[np.uint8]:
    """For `dfutag explain`. In normal form, and so without addresses or numbers."""
    tokens = batch.tokens
    words = [tokens.spellings[word] for word in tokens.words.tolist()]
    lines = (
        " ".join(words[start + 1 : end]) for start, end in zip(tokens.starts[units], tokens.ends[units], strict=True)
    )
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def remember(corpus: Corpus, name: str, options: MemoryOptions) -> Bundle:
    """A bundle whose confidence is the bare share of the vote."""
    examples = examples_of(corpus)
    batch = examples.batch
    first_seen = np.argsort(np.unique(examples.labels, return_index=True)[1])
    features = Queries(batch, options)
    arrays, firsts = store(features.table(batch.units), features.sets, first_seen.argsort()[examples.labels])
    manifest = MemoryManifest(
        name=name,
        acts=[examples.acts[act] for act in first_seen],
        counts=[examples.counts[act] for act in first_seen],
        uses_speakers=examples.uses_speakers,
        options=options,
    )
    return Bundle(manifest, arrays | {"words": _words_of(batch, firsts)})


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
