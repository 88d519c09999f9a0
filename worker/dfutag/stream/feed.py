"""The records of an assignment's inputs, with none skipped unnoticed."""

import logging
from collections.abc import Sequence

from dfutag.stream.clients.protocols import Admin, Offsets, Partition, Reader, Record
from dfutag.stream.topics import Topics

log = logging.getLogger(__name__)


class Feed:
    """A routed partition waits until the events that lay beside it at the start are read, since they may be older."""

    def __init__(self, reader: Reader, admin: Admin, topics: Topics, starts: Offsets) -> None:
        self._reader, self._admin, self._starts = reader, admin, starts
        events = [partition for partition in starts if partition[0] == topics.events.name]
        self._waiting: dict[Partition, tuple[Partition, int]] = {
            (topics.routed.name, partition[1]): (partition, end)
            for partition, end in admin.end_offsets(events).items()
            if starts[partition] < end
        }
        self._read_from(starts)

    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        """Raises `OffsetGone` if retention has overtaken it; then call `skip_deleted`."""
        if self._waiting:
            positions, waited = self.positions(), len(self._waiting)
            self._waiting = {
                at: (events, end) for at, (events, end) in self._waiting.items() if positions[events] < end
            }
            if len(self._waiting) < waited:
                self._read_from(positions)
        return self._reader.poll(timeout, most)

    def positions(self) -> Offsets:
        """Past all that has been polled."""
        return self._starts | self._reader.positions()

    def skip_deleted(self, positions: Offsets) -> int:
        """Carry on from these positions, or past what retention has deleted. Return how many offsets that is."""
        firsts = self._admin.first_offsets(positions)
        deleted = {at: firsts[at] - position for at, position in positions.items() if position < firsts[at]}
        for (topic, number), count in deleted.items():
            where = {"topic": topic, "partition": number, "offsets": count}
            log.warning("Retention deleted input before it was read", extra=where)
        if deleted:
            self._read_from(positions | {at: firsts[at] for at in deleted})
        return sum(deleted.values())

    def _read_from(self, starts: Offsets) -> None:
        self._starts = starts
        self._reader.read_from({at: start for at, start in starts.items() if at not in self._waiting})
