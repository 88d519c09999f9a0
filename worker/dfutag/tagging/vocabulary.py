"""From feature keys to rows of a weight matrix, in two look-ups and no loop."""

import numpy as np
from numpy.typing import NDArray

from dfutag.text.symbols import Indices, Symbols

_SLOT_BITS = 22
_SHIFT = np.uint64(64 - _SLOT_BITS)


def one_per_slot(keys: Symbols, counts: Indices) -> NDArray[np.bool_]:
    """Which keys a vocabulary can hold: of those that share a slot, about one in fifty, only the most frequent."""
    by_count = np.argsort(-counts, kind="stable")
    kept = np.zeros(len(keys), np.bool_)
    kept[by_count[np.unique(keys[by_count] >> _SHIFT, return_index=True)[1]]] = True
    return kept


class Vocabulary:
    """Key `keys[i]` has row `i + 1`. Any other key has row 0."""

    def __init__(self, keys: Symbols) -> None:
        self._keys = np.concatenate([np.zeros(1, np.uint64), keys])
        self._rows = np.zeros(1 << _SLOT_BITS, np.int32)
        self._rows[keys >> _SHIFT] = np.arange(1, len(self._keys))

    def rows(self, keys: Symbols) -> NDArray[np.int32]:
        rows = self._rows.take((keys >> _SHIFT).view(np.int64))
        rows *= self._keys.take(rows) == keys
        return rows
