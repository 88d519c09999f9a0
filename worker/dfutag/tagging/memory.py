"""The memory-based tagger: a unit gets the act of the training units most like it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.schemas.manifest import MemoryManifest
from dfutag.tagging.batch import Batch
from dfutag.tagging.bigrams import EMPTY, history_of, sets_of, slots_of
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.features import keys_of
from dfutag.tagging.neighbours import LARGEST_SET_WEIGHT, UNKNOWN, Instances, NeighbourIndex, Neighbours
from dfutag.tagging.tagger import Tags, settle
from dfutag.text.symbols import Indices, Symbols, symbols

RARE_MEMBER_WEIGHT = 1


def value_keys(table: Symbols) -> Symbols:
    """A key for each cell of (units, features) that tells the same value in two features apart."""
    return keys_of("value", [table, np.arange(table.shape[1])])


def numbers_in(known: Symbols, keys: Symbols) -> Indices:
    """Each key's place among the sorted known ones, or UNKNOWN."""
    if not len(known):
        return np.full(keys.shape, UNKNOWN)
    places = known.searchsorted(keys)
    return np.where(known.take(places, mode="clip") == keys, places, UNKNOWN)


def _sparse(bounds: NDArray[Any], columns: NDArray[Any], data: NDArray[Any], width: int) -> csr_array:
    return csr_array((data, columns, bounds), (len(bounds) - 1, width))


class MemoryTagger:
    def __init__(self, bundle: Bundle) -> None:
        assert isinstance(bundle.manifest, MemoryManifest)
        self.bundle, self.options, arrays = bundle, bundle.manifest.options, bundle.arrays
        self._act_symbols = symbols(bundle.manifest.acts)
        votes = _sparse(arrays["vote_bounds"], arrays["vote_acts"], arrays["votes"], len(self._act_symbols))
        self.instances = Instances(arrays["values"], arrays["weights"], votes)
        if self.options.bigrams == "set":
            members, member_weights = arrays["members"], arrays["member_weights"]
            sets = _sparse(arrays["set_bounds"], members, np.ones(len(members), bool), len(member_weights))
            set_weight = float(arrays["set_weight"][0])
            self.instances = Instances(arrays["values"], arrays["weights"], votes, sets, member_weights, set_weight)
        self._index = NeighbourIndex(self.instances)

    def tag(self, batch: Batch) -> Tags:
        queries, shares = Queries(self, batch), np.zeros(len(batch.units))

        def choose(units: Indices) -> Indices:
            acts = np.empty(len(units), np.intp)
            for place, neighbours in enumerate(queries.neighbours(units)):
                acts[place], votes = self._index.vote(neighbours, self.options.k)
                shares[units[place]] = (votes[acts[place]] + 0.5) / (votes.sum() + 1)
            return acts

        acts = settle(batch, self._act_symbols, np.zeros(len(batch.units), np.intp), choose)
        slope, intercept = self.bundle.arrays["confidence"]
        confidences = 1 / (1 + np.exp(-intercept) * (1 / shares - 1) ** slope)
        return Tags(acts, confidences, ["neighbours"] * len(acts))

    def nearest(self, values: Indices, bigrams: Symbols | None) -> Neighbours:
        if bigrams is None:
            return self._index.nearest(values, self.options.k)
        members = numbers_in(self.bundle.arrays["member_keys"], bigrams)
        known = members[members != UNKNOWN]
        weights = self.bundle.arrays["member_weights"][known].cumsum()
        size = (int(weights[-1]) if len(known) else 0) + RARE_MEMBER_WEIGHT * (len(members) - len(known))
        # Overlaps are summed in 16 bits, so a unit of many hundred words is matched on only some of its bigrams.
        return self._index.nearest(values, self.options.k, known[weights <= LARGEST_SET_WEIGHT], size)


class Queries:
    """A batch's units as instances. Their bigrams are read once, and their history whenever they are asked about."""

    def __init__(self, tagger: MemoryTagger, batch: Batch) -> None:
        self._tagger, self._batch = tagger, batch
        self._slots = slots_of(batch, tagger.options)
        self._sets = sets_of(batch) if tagger.options.bigrams == "set" else None

    def neighbours(self, units: Indices) -> Iterator[Neighbours]:
        options = self._tagger.options
        table = np.hstack([history_of(self._batch, units)[:, : None if options.history else 0], self._slots[units]])
        values = numbers_in(self._tagger.bundle.arrays["value_keys"], value_keys(table))
        if not options.empty_slots_match:
            values[table == EMPTY] = UNKNOWN
        for unit, row in zip(units.tolist(), values, strict=True):
            yield self._tagger.nearest(row, self._sets[unit] if self._sets else None)
