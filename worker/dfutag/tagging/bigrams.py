"""The memory-based tagger's view of a unit: its history, and its word bigrams in slots or as a set."""

from functools import reduce
from operator import xor

import numpy as np

from dfutag.schemas.manifest import MemoryOptions
from dfutag.tagging.batch import ACT, RUN, Batch
from dfutag.tagging.features import TEXT_TEMPLATES, keys_of
from dfutag.text.symbols import Indices, Symbols

EMPTY = np.uint64(0)
HISTORY_FEATURES = 4


def history_of(batch: Batch, units: Indices) -> Symbols:
    """The previous three acts and the units since the speaker changed: (units, 4). No value is EMPTY."""
    return np.vstack([batch.nodes[ACT][batch.behind[:, units]], batch.own[RUN][units]]).T + np.uint64(1)


def bigrams_of(batch: Batch) -> tuple[Indices, Symbols]:
    """Every bigram's unit and key, in the order spoken. A unit's edges count as words."""
    features = TEXT_TEMPLATES["words2"](batch)
    return features.units, keys_of("words2", features.parts)


def slot_numbers(batch: Batch, options: MemoryOptions) -> Indices:
    """Each bigram's slot: the sum or XOR of its character codes, modulo the number of slots."""
    tokens = batch.tokens
    distinct, numbers = np.unique(tokens.words, return_inverse=True)
    spellings = ([*map(ord, tokens.lexicon.spellings[word])] for word in distinct.tolist())
    codes = np.array([sum(word) if options.hash == "sum" else reduce(xor, word, 0) for word in spellings])[numbers]
    combined = codes[:-1] + codes[1:] if options.hash == "sum" else codes[:-1] ^ codes[1:]
    slots: Indices = combined[tokens.units[:-1] == tokens.units[1:]] % options.slots
    return slots


def slots_of(batch: Batch, options: MemoryOptions) -> Symbols:
    """The bigram in each slot, or EMPTY: (units, slots). A later bigram overwrites an earlier one."""
    if options.bigrams != "slots":
        return np.empty((len(batch.units), 0), np.uint64)
    units, keys = bigrams_of(batch)
    cells, latest = np.unique((units * options.slots + slot_numbers(batch, options))[::-1], return_index=True)
    table = np.full(len(batch.units) * options.slots, EMPTY)
    table[cells] = keys[::-1][latest]
    return table.reshape(-1, options.slots)


def sets_of(batch: Batch) -> list[Symbols]:
    """Each unit's distinct bigrams, sorted."""
    units, keys = bigrams_of(batch)
    order = np.lexsort((keys, units))
    units, keys = units[order], keys[order]
    new = np.concatenate([[True], (units[1:] != units[:-1]) | (keys[1:] != keys[:-1])])
    return np.split(keys[new], units[new].searchsorted(batch.units[1:]))
