"""The records of an assignment's inputs, with none skipped unnoticed and no partition kept waiting."""

import logging
from collections.abc import Sequence

from dfutag.stream.clients.protocols import Admin, Offsets, Partition, Reader, Record
from dfutag.stream.topics import Topics
from dfutag.stream.turns import Turns

log = logging.getLogger(__name__)

_AWAITING_SECONDS = 0.02  # the longest poll while some partitions are not being read


class Feed:
    """A routed partition waits until the events that lay beside it at the start are read, since they may be older."""

    def __init__(self, reader: Reader, admin: Admin, topics: Topics, starts: Offsets, turns: Turns) -> None:
        self._reader, self._admin, self._starts, self._turns = reader, admin, starts, turns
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
        return self._reader.poll(min(timeout, _AWAITING_SECONDS) if self._turns.awaited else timeout, most)

    def take_turns(self, in_hand: Sequence[Record]) -> Sequence[Record]:
        """Of records that are polled but not processed, return those to go on with. The others will come again."""

        def unprocessed() -> Offsets:
            return self.positions() | {(record.topic, record.partition): record.offset for record in reversed(in_hand)}

        if not self._turns.is_over(unprocessed):
            return in_hand
        positions, awaited = unprocessed(), self._turns.awaited
        ends = self._admin.stable_offsets(positions.keys() - self._waiting.keys())
        self._turns.begin_next({at: end for at, end in ends.items() if positions[at] < end})
        if self._turns.awaited.keys() == awaited.keys():
            return in_hand
        self._read_from(positions)
        return ()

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
        self._reader.read_from({at: starts[at] for at in self._turns.awaited or starts if at not in self._waiting})
