"""The memory-based tagger's view of a unit: its history, and its word bigrams in slots or as a set."""

from functools import reduce
from operator import xor

import numpy as np

from dfutag.schemas.manifest import MemoryOptions
from dfutag.tagging.batch import ACT, RUN, Batch
from dfutag.tagging.features import TEXT_TEMPLATES
from dfutag.tagging.hashing import keys_of
from dfutag.text.symbols import Indices, Symbols

EMPTY = np.uint64(0)

_SET_SIZE_CLASSES = (3, 4, 5, 6, 8, 11, 16)


class Queries:
    """A batch's units as instances. Their bigrams are read once, and their history whenever it is asked for."""

    def __init__(self, batch: Batch, options: MemoryOptions) -> None:
        self._batch, self._with_history = batch, options.history
        self.sets: list[Symbols] = [np.empty(0, np.uint64)] * len(batch.units)
        self._of_text = np.empty((len(batch.units), 0), np.uint64)
        if options.bigrams == "slots":
            self._of_text = _slots_of(batch, options)
        elif options.bigrams == "set":
            # Shared members alone would find "Yeah." as close to any long unit that starts and ends like it.
            self.sets = _sets_of(batch)
            self._of_text = 1 + np.digitize([*map(len, self.sets)], _SET_SIZE_CLASSES).astype(np.uint64)[:, None]

    def table(self, units: Indices, node_acts: Symbols | None = None) -> Symbols:
        """The previous three acts, the units since the speaker changed, then the slots or the size of the set.

        The acts are the batch's own, unless others are given.
        """
        batch = self._batch
        acts = batch.nodes[ACT] if node_acts is None else node_acts
        history = np.vstack([acts[batch.behind[:, units]], batch.own[RUN][units]]).T + np.uint64(1)
        return np.hstack([history, self._of_text[units]]) if self._with_history else self._of_text[units]


def bigrams_of(batch: Batch) -> tuple[Indices, Symbols]:
    """Every bigram's unit and key, in the order spoken. A unit's edges count as words."""
    features = TEXT_TEMPLATES["words2"](batch)
    return features.units, keys_of("words2", features.parts)


def slot_numbers(batch: Batch, options: MemoryOptions) -> Indices:
    """Each bigram's slot: the sum or XOR of its character codes, modulo the number of slots."""
    tokens = batch.tokens
    distinct, numbers = np.unique(tokens.words, return_inverse=True)
    spellings = ([*map(ord, tokens.spellings[word])] for word in distinct.tolist())
    codes = np.array([sum(word) if options.hash == "sum" else reduce(xor, word, 0) for word in spellings])[numbers]
    combined = codes[:-1] + codes[1:] if options.hash == "sum" else codes[:-1] ^ codes[1:]
    slots: Indices = combined[tokens.units[:-1] == tokens.units[1:]] % options.slots
    return slots


def _slots_of(batch: Batch, options: MemoryOptions) -> Symbols:
    """The bigram in each slot, or EMPTY: (units, slots). A later bigram overwrites an earlier one."""
    units, keys = bigrams_of(batch)
    cells, latest = np.unique((units * options.slots + slot_numbers(batch, options))[::-1], return_index=True)
    table = np.full(len(batch.units) * options.slots, EMPTY)
    table[cells] = keys[::-1][latest]
    return table.reshape(-1, options.slots)


def _sets_of(batch: Batch) -> list[Symbols]:
    """Each unit's distinct bigrams, sorted."""
    units, keys = bigrams_of(batch)
    order = np.lexsort((keys, units))
    units, keys = units[order], keys[order]
    new = np.concatenate([[True], (units[1:] != units[:-1]) | (keys[1:] != keys[:-1])])
    return np.split(keys[new], units[new].searchsorted(batch.units[1:]))
