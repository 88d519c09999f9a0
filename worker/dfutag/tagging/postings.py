"""An inverted index that adds up, for every instance at once, the weights of the terms that it shares with a query."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Sums = NDArray[np.int16]

_COMMON = 1 / 150  # past this share of instances, adding a whole row beats scattering


class Postings:
    def __init__(self, terms: csr_array, weights: NDArray[np.int16], width: int) -> None:
        """`terms` is (instances, terms). Sums are `width` long, which may be more than there are instances."""
        by_term = terms.tocsc()
        self._bounds, self._instances = by_term.indptr, by_term.indices.astype(np.intp)
        self._weights, self._width = weights, width
        self._rows: dict[int, Sums] = {}
        lengths = np.diff(self._bounds)
        for term in np.argsort(-lengths, kind="stable")[:300].tolist():
            if lengths[term] > _COMMON * width:
                self._rows[term] = self.sums([term])

    def sums(self, terms: Iterable[int]) -> Sums:
        total = np.zeros(self._width, np.int16)
        for term in terms:
            if (row := self._rows.get(term)) is not None:
                total += row
            else:
                total[self._instances[self._bounds[term] : self._bounds[term + 1]]] += self._weights[term]
        return total
