"""The thread states of one partition: a copy of its changelog, never ahead of the last commit."""

import struct
import time
from collections.abc import Mapping
from itertools import islice, takewhile

from dfutag.schemas.events import EventType

_TOUCHED = struct.Struct("d")


class Store:
    """States stay encoded, each behind the time that it was written, which takes less memory than objects."""

    def __init__(self) -> None:
        # Oldest first, since `put` moves a thread to the end. The types expire at different ages, so each has a dict.
        self._turns: dict[bytes, bytes] = {}
        self._emails: dict[bytes, bytes] = {}
        self.position = 0  # reading the changelog from here on brings the store up to date
        self.current_at = time.monotonic()  # when it was last known to be up to date

    def __len__(self) -> int:
        return len(self._turns) + len(self._emails)

    def get(self, key: bytes) -> bytes | None:
        entry = self._turns.get(key) or self._emails.get(key)
        return entry and entry[_TOUCHED.size :]

    def put(self, key: bytes, state: bytes, event_type: EventType, touched: float) -> None:
        self.delete(key)
        (self._turns if event_type == "turn" else self._emails)[key] = _TOUCHED.pack(touched) + state

    def delete(self, key: bytes) -> None:
        if self._turns.pop(key, None) is None:
            self._emails.pop(key, None)

    def idle(self, cutoffs: Mapping[EventType, float], most: int) -> list[bytes]:
        """Threads last touched before the cutoff of their type."""
        return [*_before(self._turns, cutoffs["turn"], most), *_before(self._emails, cutoffs["email"], most)]


def _before(entries: dict[bytes, bytes], cutoff: float, most: int) -> list[bytes]:
    return list(takewhile(lambda key: _TOUCHED.unpack_from(entries[key])[0] < cutoff, islice(entries, most)))
