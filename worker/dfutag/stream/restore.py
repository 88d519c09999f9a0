"""Brings stores up to date with their changelog."""

import time
from collections.abc import Mapping

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.positions import POSITION_PREFIX, decode_position
from dfutag.schemas.state import decode_state
from dfutag.stream.clients.protocols import Admin, Reader, Record
from dfutag.stream.reading import read_between
from dfutag.stream.store import Store
from dfutag.stream.topics import Topic

# Kafka keeps tombstones for a day by default. A store left for longer could miss one.
_REUSABLE_SECONDS = 600


class Restore:
    """Fills `stores`, which are by partition of the changelog. It may be abandoned after any step.

    Of each empty store that it is given, it takes the like from `kept` if it can. That reads only what it has missed,
    so a rebalance costs little for partitions that stay.
    """

    def __init__(
        self,
        empty: Mapping[int, Store],
        kept: Mapping[int, Store],
        changelog: Topic,
        admin: Admin,
        reader: Reader,
        patience: float,
    ) -> None:
        partitions = [(changelog.name, number) for number in empty]
        firsts, self._ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
        self.stores: dict[int, Store] = {}
        for (topic, number), first in firsts.items():
            old, new = kept.get(number), empty[number]
            new.offset = first
            reusable = old and _stands_for(old, new) and first <= old.offset <= self._ends[topic, number]
            self.stores[number] = old if old and reusable else new
        starts = {(topic, number): self.stores[number].offset for topic, number in partitions}
        self._batches = read_between(reader, starts, self._ends, patience)

    def step(self) -> bool:
        """Read a little, and return whether the stores are up to date."""
        if (records := next(self._batches, None)) is None:
            for (_, number), end in self._ends.items():
                self.stores[number].offset = end
            return True
        for record in records:
            try:
                _apply(record, self.stores[record.partition])
            except DfutagError as error:
                raise DfutagError(
                    f"{record.topic}[{record.partition}] offset {record.offset} is {error}. "
                    "Run the release that wrote it, or start afresh with a new --group."
                ) from None
        return False


def _stands_for(old: Store, new: Store) -> bool:
    is_recent = time.monotonic() - old.current_at <= _REUSABLE_SECONDS
    return is_recent and (old.changelog_id, old.inputs) == (new.changelog_id, new.inputs)


def _apply(record: Record, store: Store) -> None:
    key, value = record.key or b"", record.value
    if key.startswith(POSITION_PREFIX):
        if value is None:
            store.positions.pop(key, None)
        else:
            decode_position(value)  # a fault is to show here, where its place is known
            store.positions[key] = value
    elif value is None:
        store.delete(key)
    elif store.holds_threads:
        store.put(key, decode_state(value), value, record.timestamp / 1000)
    store.offset = record.offset + 1
