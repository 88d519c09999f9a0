"""The memory-based tagger: a unit gets the act of the training units most like it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.schemas.manifest import MemoryManifest
from dfutag.tagging.batch import ACT, Batch
from dfutag.tagging.bigrams import EMPTY, Queries
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.neighbours import UNKNOWN, Instances, NeighbourIndex, Neighbours
from dfutag.tagging.tagger import Tags
from dfutag.text.symbols import Indices, Symbols, symbol, symbols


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
        queries, acts, shares = Queries(batch, self.options), np.empty_like(batch.units), np.empty(len(batch.units))
        # A search costs the same alone as in a batch, so units go one by one, each with its final history.
        for unit in batch.units.tolist():
            acts[unit], votes = self._index.vote(self.neighbours(queries, unit))
            shares[unit] = (votes[acts[unit]] + 0.5) / (votes.sum() + 1)
            given = batch.given_acts.get(unit)
            batch.own[ACT, unit] = self._act_symbols[acts[unit]] if given is None else symbol(given)
        slope, intercept = self.bundle.arrays["confidence"]
        confidences = 1 / (1 + np.exp(-intercept) * (1 / shares - 1) ** slope)
        return Tags(acts, confidences, ["neighbours"] * len(acts))

    def neighbours(self, queries: Queries, unit: int) -> Neighbours:
        table = queries.table(np.array([unit]))
        values = numbers_in(self.bundle.arrays["value_keys"], value_keys(table))
        if not self.options.empty_slots_match:
            values[table == EMPTY] = UNKNOWN
        members = numbers_in(self.bundle.arrays["member_keys"], queries.sets[unit])
        return self._index.nearest(values[0], members[members != UNKNOWN])
