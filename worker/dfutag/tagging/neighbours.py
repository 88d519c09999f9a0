"""IB1, as TiMBL runs it: the k nearest distances, found exactly.

A rough closeness to every instance, in 16-bit integers from an inverted index, narrows the search to a few candidates.
Only those get the true distance, summed in float64 and always in one order, since ties turn on its last bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.tagging.postings import Postings, Sums
from dfutag.text.symbols import Indices

SAME_DISTANCE = 2.2e-16
UNKNOWN = -1
MEMBER_STEPS = 400  # a set member's weight is a whole number of these to one unit of distance

_ROUGH_RANGE = 30_000
_BLOCK = 64
_LAST_LEVELS = 4

Distances = NDArray[np.float64]


@dataclass(frozen=True)
class Instances:
    """Distinct training instances. Each value of each feature, and each member of a set, has a number of its own."""

    values: NDArray[np.int32]  # (instances, features)
    weights: Distances  # (features,)
    votes: csr_array  # (instances, classes): how often each instance was seen with each class
    sets: csr_array  # (instances, members); no columns if there is no set feature
    member_weights: NDArray[np.int16]  # (members,)


class Neighbours(NamedTuple):
    """Nearest first: the instances that vote, and then those at the next distance, which break a tie."""

    instances: Indices
    distances: Distances
    voters: int


def _falling_bars(closeness: Sums, depth: int, margin: float) -> Iterator[int]:
    """Bars that let in at least `depth` instances, then ever more, and at last all."""
    peaks = np.sort(closeness.reshape(_BLOCK, -1).max(axis=0))[::-1]
    bar = int(peaks[0]) + 1
    while depth < len(peaks):
        yield (bar := max(int(peaks[depth] - margin), 0))
        depth = max(2 * depth, int((peaks >= bar).sum()))
    # A unit with few known features ties with thousands. The next few levels still spare it most instances.
    for _ in range(_LAST_LEVELS):
        yield (bar := max(int((closeness * (closeness < bar)).max() - margin), 0))
    yield 0


class NeighbourIndex:
    """Distance is the weight of the features that mismatch, and of the query's set members that an instance lacks.

    The nearest `k` distances vote, or more if it takes more to gather `least_votes`.
    """

    def __init__(self, instances: Instances, k: int, least_votes: int = 0) -> None:
        self._k, self._least_votes, self._member_weights = k, least_votes, instances.member_weights
        count, features = instances.values.shape
        width = -(-count // _BLOCK) * _BLOCK
        self._heaviest_first = np.argsort(-instances.weights, kind="stable")
        self._values = np.ascontiguousarray(instances.values[:, self._heaviest_first].T)
        self._weights = instances.weights[self._heaviest_first]
        self._total_weight = instances.weights.sum()
        self._scale = MEMBER_STEPS if len(self._member_weights) else _ROUGH_RANGE / max(self._total_weight, 1e-9)
        self._rounding = features / 2 + 1

        flat = instances.values.ravel()
        rough_weights = np.zeros(flat.max(initial=0) + 1, np.int16)
        rough_weights[instances.values] = np.rint(instances.weights * self._scale)
        terms = np.ones(len(flat), bool), flat, np.arange(count + 1) * features
        self._matches = Postings(csr_array(terms, (count, len(rough_weights))), rough_weights, width)
        self._overlaps = Postings(instances.sets, instances.member_weights, width)

        self._votes = instances.votes.astype(np.min_scalar_type(instances.votes.max())).toarray()
        self._vote_totals, self._class_counts = instances.votes.sum(axis=1), instances.votes.sum(axis=0)

    def nearest(self, values: Indices, members: Indices) -> Neighbours:
        """`values` has UNKNOWN for a feature that matches nothing."""
        closeness = self._matches.sums(values[values != UNKNOWN].tolist())
        if has_set := len(members) > 0:
            # Sums have 16 bits, so a unit of many hundred words is matched on only some of its members.
            members = members[self._member_weights[members].cumsum() <= _ROUGH_RANGE]
            shared = self._overlaps.sums(members.tolist())
            closeness += shared
        closeness[self._values.shape[1] :] = -1
        set_weight = int(self._member_weights[members].sum())
        furthest = self._total_weight + set_weight / MEMBER_STEPS

        # Lower the bar until the candidates above it are sure to hold every instance at the distances that count.
        for bar in _falling_bars(closeness, 4 * self._k + 2 * self._least_votes, 2 * self._rounding):
            candidates = (closeness >= bar).nonzero()[0]
            distances = self._mismatches(candidates, values[self._heaviest_first])
            if has_set:
                distances += (set_weight - shared[candidates]) / MEMBER_STEPS
            found = self._nearest_among(candidates, distances)
            nearest_left_out = furthest - (bar + self._rounding) / self._scale
            if bar == 0 or (found.voters < len(found.instances) and found.distances[-1] < nearest_left_out):
                break
        return found

    def _mismatches(self, candidates: Indices, values: Indices) -> Distances:
        """The weight of the features in which each candidate differs. `values` has the heaviest first."""
        is_known = values != UNKNOWN
        known = is_known.nonzero()[0][:, None]
        theirs = self._values.take(known * self._values.shape[1] + candidates)  # (known features, candidates)
        costs = iter(self._weights[known] * (theirs != values[known]))
        distances = np.zeros(len(candidates))
        for weight, is_compared in zip(self._weights.tolist(), is_known.tolist(), strict=True):
            distances += next(costs) if is_compared else weight
        return distances

    def _nearest_among(self, candidates: Indices, distances: Distances) -> Neighbours:
        order = distances.argsort(kind="stable")
        candidates, distances = candidates[order], distances[order]
        ranks = np.concatenate([[0], (distances[1:] - distances[:-1] > SAME_DISTANCE).cumsum()])
        enough_votes = self._vote_totals[candidates[: self._least_votes + 1]].cumsum().searchsorted(self._least_votes)
        k = max(self._k, 1 + ranks[min(enough_votes, len(ranks) - 1)])
        voters, end = ranks.searchsorted([k, k + 1])
        return Neighbours(candidates[:end], distances[:end], int(voters))

    def vote(self, neighbours: Neighbours) -> tuple[int, NDArray[np.int64]]:
        """The winning class, and each class's votes. Classes must be numbered as first seen in training."""
        ballots = self._votes.take(neighbours.instances, axis=0)
        votes = ballots[: neighbours.voters].sum(axis=0, dtype=np.int64)
        tied = (votes == votes.max()).nonzero()[0]
        if len(tied) > 1:
            wider = ballots.sum(axis=0, dtype=np.int64)
            if (wider == wider.max()).sum() == 1:
                return int(wider.argmax()), votes
        return int(tied[self._class_counts[tied].argmax()]), votes
