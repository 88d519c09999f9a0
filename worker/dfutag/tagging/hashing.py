"""Feature keys: a template's seed plus each of its parts times a multiplier, modulo 2**64.

That is multiply-shift hashing, whose highest bits are the best mixed. Being linear, it lets one matrix product give the
keys of many templates. Bundles store keys, so none of this can ever change.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh64_intdigest

from dfutag.text.symbols import Symbols

Part = NDArray[Any]
"""Symbols, small counts or flags."""

MULTIPLIERS = np.array([xxh64_intdigest(f"part {place}".encode()) | 1 for place in range(5)], np.uint64)


@cache
def seed_of(template: str) -> np.uint64:
    return np.uint64(xxh64_intdigest(template.encode()))


def keys_of(template: str, parts: Sequence[Part]) -> Symbols:
    keys: Symbols = parts[0].astype(np.uint64, copy=False) * MULTIPLIERS[0]
    for place in range(1, len(parts)):
        keys += parts[place].astype(np.uint64, copy=False) * MULTIPLIERS[place]
    keys += seed_of(template)
    return keys
