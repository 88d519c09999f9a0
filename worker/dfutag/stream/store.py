"""A copy of one partition of the changelog, never ahead of the last commit."""

import struct
import time
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile

from dfutag.schemas.events import EVENT_TYPES, EventType
from dfutag.schemas.positions import Position, decode_position, position_key
from dfutag.schemas.state import ThreadState
from dfutag.stream.clients.protocols import Partition

_TOUCHED = struct.Struct("d")

_Shelf = dict[bytes, bytes]


class Store:
    """States stay encoded, each behind the time that it was written, which takes less memory than objects."""

    def __init__(self, changelog_id: str, inputs: frozenset[Partition], holds_threads: bool) -> None:
        self.changelog_id = changelog_id
        self.inputs = inputs  # the only ones whose positions it is sure to have; others' owners write here too
        self.holds_threads = holds_threads
        self.positions: dict[bytes, bytes] = {}  # encoded
        self.offset = 0  # reading the changelog from here on brings the store up to date
        self.current_at = time.monotonic()  # when it was last known to be up to date
        # Oldest first, since `put` moves a thread to the end. Those that are freed at different ages lie apart.
        self._live: dict[EventType, _Shelf] = {event_type: {} for event_type in EVENT_TYPES}
        self._ended: dict[EventType, _Shelf] = {event_type: {} for event_type in EVENT_TYPES}
        self._shelves = (*reversed(self._live.values()), *self._ended.values())

    @property
    def live_threads(self) -> int:
        return sum(map(len, self._live.values()))

    def position(self, reader: str, topic: str, partition: int) -> Position | None:
        stored = self.positions.get(position_key(reader, topic, partition))
        return decode_position(stored) if stored else None

    def get(self, key: bytes) -> bytes | None:
        for shelf in self._shelves:
            if entry := shelf.get(key):
                return entry[_TOUCHED.size :]
        return None

    def put(self, key: bytes, state: ThreadState, encoded: bytes, touched: float) -> None:
        self.delete(key)
        (self._live if state.message_count else self._ended)[state.type][key] = _TOUCHED.pack(touched) + encoded

    def delete(self, key: bytes) -> None:
        for shelf in self._shelves:
            if shelf.pop(key, None):
                return

    def to_free(self, cutoffs: Mapping[EventType, float], most_ended: int) -> Iterator[bytes]:
        """Threads last touched before the cutoff of their type, and the oldest of too many that have ended."""
        for event_type, cutoff in cutoffs.items():
            ended = self._ended[event_type]
            surplus = max(len(ended) - most_ended, 0)
            yield from islice(ended, surplus)
            yield from _before(ended, cutoff, skip=surplus)
            yield from _before(self._live[event_type], cutoff, skip=0)


def _before(shelf: _Shelf, cutoff: float, skip: int) -> Iterator[bytes]:
    return takewhile(lambda key: _TOUCHED.unpack_from(shelf[key])[0] < cutoff, islice(shelf, skip, None))
