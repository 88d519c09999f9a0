"""Symbols: words, tags, acts and speakers as numbers that are the same in every process and release."""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

Symbols = NDArray[np.uint64]
Indices = NDArray[np.intp]


def symbol(name: str) -> int:
    """A 32-bit hash. Bundles and thread state store these, so it can never change."""
    return xxh32_intdigest(name.encode())


def symbols(names: list[str] | tuple[str, ...]) -> Symbols:
    return np.array([symbol(name) for name in names], dtype=np.uint64)
