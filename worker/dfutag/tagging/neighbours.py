"""IB1, as TiMBL runs it: the k nearest distances, found exactly.

A rough distance to every instance, in 16-bit integers from an inverted index, narrows the search to a few candidates.
Only those get the true distance, summed in float64 and always in one order, since ties turn on its last bit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.tagging.postings import Postings
from dfutag.text.symbols import Indices

SAME_DISTANCE = 2.2e-16
UNKNOWN = -1
LARGEST_SET_WEIGHT = 32_000

_ROUGH_RANGE = 30_000
_BLOCK = 64

Distances = NDArray[np.float64]


@dataclass(frozen=True)
class Instances:
    """Distinct training instances. Each value of each feature, and each member of a set, has a number of its own."""

    values: NDArray[np.int32]  # (instances, features)
    weights: Distances  # (features,)
    votes: csr_array  # (instances, classes): how often each instance was seen with each class
    sets: csr_array | None = None  # (instances, members)
    member_weights: NDArray[np.int16] | None = None  # (members,)
    set_weight: float = 0.0


class Neighbours(NamedTuple):
    """The instances at the nearest k + 1 distances, nearest first."""

    instances: Indices
    distances: Distances
    ranks: Indices  # 0 at the nearest distance, 1 at the next...


class NeighbourIndex:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        count, features = instances.values.shape
        width = -(-count // _BLOCK) * _BLOCK
        self._heaviest_first = np.argsort(-instances.weights, kind="stable")
        self._values = np.ascontiguousarray(instances.values[:, self._heaviest_first].T)
        self._weights = instances.weights[self._heaviest_first, None]
        self._furthest = instances.weights.sum() + instances.set_weight
        self._scale = _ROUGH_RANGE / max(self._furthest, 1e-9)
        self._rounding = features / 2 + 2

        flat = instances.values.ravel()
        rough_weights = np.zeros(flat.max(initial=0) + 1, np.int16)
        rough_weights[instances.values] = np.rint(instances.weights * self._scale)
        terms = csr_array((np.ones(len(flat), bool), flat, np.arange(count + 1) * features), (count, len(rough_weights)))
        self._matches = Postings(terms, rough_weights, width)
        if instances.sets is not None and instances.member_weights is not None:
            self._overlaps = Postings(instances.sets, instances.member_weights, count)
            self._set_sizes = (instances.sets @ instances.member_weights.astype(np.int32)).astype(np.float32)

        by_class = instances.votes.tocsr()
        self._votes = np.zeros((count, by_class.shape[1]), np.min_scalar_type(by_class.max()))
        self._votes[by_class.nonzero()] = by_class.data
        self._class_counts = by_class.sum(axis=0)

    def nearest(self, values: NDArray[Any], k: int, members: Indices | None = None, set_size: int = 0) -> Neighbours:
        """`values` has UNKNOWN for a feature that matches nothing; `set_size` weighs unknown members too."""
        closeness = self._matches.sums(values[values != UNKNOWN].tolist())
        count, ordered = self._values.shape[1], values[self._heaviest_first, None]
        closeness[count:] = -1
        if members is not None:
            shared = self._overlaps.sums(members.tolist()).astype(np.float32)
            either = self._set_sizes + np.float32(set_size)
            either -= shared
            rough = shared / either
            rough *= np.float32(self._instances.set_weight * self._scale)
            closeness[:count] += rough.astype(np.int16)

        def distances(some: Indices) -> Distances:
            mismatches = self._weights * (self._values.take(some, axis=1) != ordered)
            total: Distances = mismatches.cumsum(axis=0)[-1] if len(mismatches) else np.zeros(len(some))
            if members is not None:
                total = total + self._instances.set_weight * (1 - shared[some].astype(float) / either[some])
            return total

        return self._narrow(closeness, distances, k)

    def _narrow(self, closeness: NDArray[np.int16], distances_of: Callable[[Indices], Distances], k: int) -> Neighbours:
        """Lower the bar until the candidates above it are sure to hold all of the nearest k + 1 distances."""
        peaks = np.sort(closeness.reshape(_BLOCK, -1).max(axis=0))[::-1]
        depth = 4 * k
        while True:
            bar = max(int(peaks[depth] - 2 * self._rounding), 0) if depth < len(peaks) else 0
            candidates = (closeness >= bar).nonzero()[0]
            distances = distances_of(candidates)
            order = distances.argsort(kind="stable")
            distances = distances[order]
            ranks = np.concatenate([[0], (distances[1:] - distances[:-1] > SAME_DISTANCE).cumsum()])
            end = ranks.searchsorted(k + 1)
            nearest_left_out = self._furthest - (bar + self._rounding) / self._scale
            if bar == 0 or (ranks[-1] >= k and distances[end - 1] < nearest_left_out):
                return Neighbours(candidates[order[:end]], distances[:end], ranks[:end])
            depth = max(2 * depth, int((peaks >= bar).sum()))

    def vote(self, neighbours: Neighbours, k: int) -> tuple[int, NDArray[np.int64]]:
        """The winning class and the votes at the nearest k distances. Classes are numbered as first seen."""
        ballots = self._votes.take(neighbours.instances, axis=0)
        votes = ballots[: neighbours.ranks.searchsorted(k)].sum(axis=0, dtype=np.int64)
        tied = (votes == votes.max()).nonzero()[0]
        if len(tied) > 1:
            wider = ballots.sum(axis=0, dtype=np.int64)
            if (wider == wider.max()).sum() == 1:
                return int(wider.argmax()), votes
        return int(tied[self._class_counts[tied].argmax()]), votes
