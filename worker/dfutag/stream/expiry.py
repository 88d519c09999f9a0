"""Frees threads that have been idle for too long, or that ended long ago."""

from collections.abc import Mapping

from dfutag.schemas.events import EventType
from dfutag.schemas.settings import Settings
from dfutag.schemas.state import ENDED_THREADS
from dfutag.stream.clients.protocols import Offsets
from dfutag.stream.store import Store
from dfutag.stream.work import Work

_TOMBSTONE_BYTES = 100  # beside its key, for the time that one takes


class Expiry:
    """A thread is idle only if no message of its waits in the backlog, so time is counted up to what has been read."""

    def __init__(self, settings: Settings, stores: Mapping[int, Store]) -> None:
        self._stores = stores
        self._lifetimes: dict[EventType, float] = {
            "email": settings.email_idle_seconds,
            "turn": settings.turn_idle_seconds,
        }
        self._read_up_to = 0.0
        self._next: tuple[Offsets, float] | None = None  # the inputs' ends, and when they were there

    def note(self, positions: Offsets, ends: Offsets, ends_at: float) -> None:
        # Under load the worker is never at the very end, but it can have read all that was there at an earlier time.
        targets, targets_at = self._next = self._next or (ends, ends_at)
        if all(positions[partition] >= target for partition, target in targets.items()):
            self._read_up_to, self._next = targets_at, (ends, ends_at)

    def work(self, most_bytes: int) -> Work:
        cutoffs = {event_type: self._read_up_to - lifetime for event_type, lifetime in self._lifetimes.items()}
        work = Work()
        for number, store in self._stores.items():
            for key in store.to_free(cutoffs, most_ended=ENDED_THREADS // len(self._stores)):
                if work.size >= most_bytes:
                    return work
                work.states[number, key] = None
                work.size += len(key) + _TOMBSTONE_BYTES
        return work
