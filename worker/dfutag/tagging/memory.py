"""The memory-based tagger: a unit gets the act of the training units most like it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dfutag.schemas.limits import MAX_SEARCHED_UNITS
from dfutag.schemas.manifest import MemoryManifest
from dfutag.tagging.batch import Batch
from dfutag.tagging.bigrams import EMPTY, Queries
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.neighbours import UNKNOWN, Instances, NeighbourIndex, Neighbours
from dfutag.tagging.tagger import Evidence, Tags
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
    most_units = MAX_SEARCHED_UNITS

    def __init__(self, bundle: Bundle) -> None:
        assert isinstance(bundle.manifest, MemoryManifest)
        self.bundle, self.version, self.options = bundle, bundle.version, bundle.manifest.options
        self.instances = instances_in(bundle.arrays)
        self._index = NeighbourIndex(self.instances, self.options.k, self.options.least_votes)
        self._act_symbols = symbols(bundle.manifest.acts)

    def tag(self, batch: Batch) -> Tags:
        acts, shares = np.empty_like(batch.units), np.empty(len(batch.units))
        for unit, (_, act, votes) in enumerate(self._elections(batch)):
            acts[unit], shares[unit] = act, (votes[act] + 0.5) / (votes.sum() + 1)
        slope, intercept = self.bundle.arrays["confidence"]
        confidences = 1 / (1 + np.exp(-intercept) * (1 / shares - 1) ** slope)
        return Tags(acts, confidences, ["neighbours"] * len(acts))

    def explain(self, batch: Batch, most_rows: int) -> Iterator[list[Evidence]]:
        acts, words = self.bundle.manifest.acts, self.bundle.arrays["words"].tobytes().decode().split("\n")
        for found, _, _ in self._elections(batch):
            ballots, rows = self.instances.votes[found.instances[: min(found.voters, most_rows)]].toarray(), []
            for instance, distance, ballot in zip(found.instances, found.distances, ballots, strict=False):
                votes = " ".join(f"{acts[act]}:{ballot[act]}" for act in ballot.nonzero()[0])
                rows.append((words[instance][:70], votes, f"{distance:.4f}"))
            yield [Evidence((f"neighbour (of {found.voters:,})", "votes", "distance"), rows, text_columns=2)]

    def _elections(self, batch: Batch) -> Iterator[tuple[Neighbours, int, NDArray[np.int64]]]:
        """For each unit: who votes, the act that wins, and each act's votes."""
        queries, held = Queries(batch, self.options), batch.node_acts(np.zeros(len(batch.units), np.uint64))
        # A search costs the same alone as in a batch, so units go one by one, each with its final history.
        for unit in batch.units.tolist():
            found = self.neighbours(queries.table(np.array([unit]), held), queries.sets[unit])
            act, votes = self._index.vote(found)
            if unit not in batch.given_acts:
                held[batch.first_node + unit] = self._act_symbols[act]
            yield found, act, votes

    def neighbours(self, table: Symbols, bigrams: Symbols) -> Neighbours:
        """Of one unit, whose `table` has one row."""
        values = numbers_in(self.bundle.arrays["value_keys"], value_keys(table))
        if not self.options.empty_slots_match:
            values[table == EMPTY] = UNKNOWN
        members = numbers_in(self.bundle.arrays["member_keys"], bigrams)
        return self._index.nearest(values[0], members[members != UNKNOWN])
