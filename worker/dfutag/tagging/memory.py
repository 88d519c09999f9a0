"""The memory-based tagger: a unit gets the act of the training units most like it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.schemas.manifest import MemoryManifest
from dfutag.tagging.batch import Batch
from dfutag.tagging.bigrams import EMPTY, Queries
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.neighbours import UNKNOWN, Instances, NeighbourIndex, Neighbours
from dfutag.tagging.tagger import Tags, settle
from dfutag.text.symbols import Indices, Symbols, symbols


def value_keys(table: Symbols) -> Symbols:
    """A key for each cell of (units, features) that tells the same value in two features apart."""
    return keys_of("value", [table, np.arange(table.shape[1])])


def numbers_in(known: Symbols, keys: Symbols) -> Indices:
    """Each key's place among the sorted known ones, or UNKNOWN."""
    if not len(known):
        return np.full(keys.shape, UNKNOWN)
    places = known.searchsorted(keys)
    return np.where(known.take(places, mode="clip") == keys, places, UNKNOWN)


def instances_in(arrays: Mapping[str, NDArray[Any]]) -> Instances:
    count, members, member_weights = len(arrays["values"]), arrays["members"], arrays["member_weights"]
    votes = csr_array((arrays["votes"], arrays["vote_acts"], arrays["vote_bounds"]))
    sets = csr_array((np.ones(len(members), bool), members, arrays["set_bounds"]), (count, len(member_weights)))
    return Instances(arrays["values"], arrays["weights"], votes, sets, member_weights)


class MemoryTagger:
    def __init__(self, bundle: Bundle) -> None:
        assert isinstance(bundle.manifest, MemoryManifest)
        self.bundle, self.options = bundle, bundle.manifest.options
        self.instances = instances_in(bundle.arrays)
        self._index = NeighbourIndex(self.instances, self.options.k, self.options.least_votes)
        self._act_symbols = symbols(bundle.manifest.acts)

    def tag(self, batch: Batch) -> Tags:
        features, shares = Queries(batch, self.options), np.zeros(len(batch.units))

        def choose(units: Indices) -> Indices:
            acts = np.empty(len(units), np.intp)
            for place, neighbours in enumerate(self.neighbours(features, units)):
                acts[place], votes = self._index.vote(neighbours)
                shares[units[place]] = (votes[acts[place]] + 0.5) / (votes.sum() + 1)
            return acts

        acts = settle(batch, self._act_symbols, np.zeros(len(batch.units), np.intp), choose)
        slope, intercept = self.bundle.arrays["confidence"]
        confidences = 1 / (1 + np.exp(-intercept) * (1 / shares - 1) ** slope)
        return Tags(acts, confidences, ["neighbours"] * len(acts))

    def neighbours(self, features: Queries, units: Indices) -> Iterator[Neighbours]:
        table = features.table(units)
        values = numbers_in(self.bundle.arrays["value_keys"], value_keys(table))
        if not self.options.empty_slots_match:
            values[table == EMPTY] = UNKNOWN
        for unit, row in zip(units.tolist(), values, strict=True):
            members = numbers_in(self.bundle.arrays["member_keys"], features.sets[unit])
            yield self._index.nearest(row, members[members != UNKNOWN])
