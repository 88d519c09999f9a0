"""Shares a worker among its partitions, so that costly records in one do not hold up the others.

A client hands over all that it has fetched of one partition before the next, and that may be minutes of work. So once a
partition has had a second of it, only those that are behind and have had none are read, until each has had a turn.
"""

import time
from collections.abc import Callable, Collection, Iterable

from dfutag.stream.clients.protocols import Offsets, Partition

_TURN_SECONDS = 1.0


class Turns:
    def __init__(self, served: Iterable[Partition]) -> None:
        """The `served` give way at first, so that partitions that come from a lost worker need not wait for them."""
        self._spent = dict.fromkeys(served, _TURN_SECONDS)  # in this round
        self.awaited: Offsets = {}  # the only partitions to read, each with its end; if empty, all are read
        self._awaited_since = 0.0

    def charge(self, partitions: Collection[Partition], seconds: float) -> None:
        for partition in partitions:
            self._spent[partition] = self._spent.get(partition, 0) + seconds / len(partitions)

    def is_over(self, positions: Callable[[], Offsets]) -> bool:
        if not self.awaited:
            return max(self._spent.values(), default=0) >= _TURN_SECONDS
        if time.monotonic() - self._awaited_since >= _TURN_SECONDS:
            return True
        reached = positions()
        return all(reached[partition] >= end for partition, end in self.awaited.items())

    def begin_next(self, behind: Offsets) -> None:
        """`behind` has the end of each partition that has more to read."""
        # If none of the awaited has brought anything, as when their broker is slow, the rest must not stand still.
        was_wasted = self.awaited and self._spent.keys().isdisjoint(self.awaited)
        self.awaited = {} if was_wasted else {at: end for at, end in behind.items() if at not in self._spent}
        self._awaited_since = time.monotonic()
        if not self.awaited:
            self._spent = {}
