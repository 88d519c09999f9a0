"""Sizes transactions by the time that they take, so that a slow or throttled broker still gets work through."""

import time

_FIRST_BYTES, _FEWEST_BYTES, _MOST_BYTES = 2**20, 16 * 2**10, 8 * 2**20
_MODEST_BYTES = 256 * 2**10  # below this, slowness is seldom the fault of size
_LONGEST_TIMEOUT = 45.0  # a member must poll within a minute
_MOST_DOUBLINGS = 3
_PATIENT_SECONDS = 300  # for which a longer timeout lasts


class Pace:
    def __init__(self, broker_timeout: float) -> None:
        self._usual_timeout, self._aim = broker_timeout, broker_timeout / 5
        self.most_bytes = _FIRST_BYTES  # that a transaction is to write, unless one record alone makes more
        self._lone_failures, self._patient_until = 0, 0.0

    @property
    def timeout(self) -> float:
        """For the next producer. What one record makes cannot be divided, so each time that it fails, this doubles."""
        doubled = self._usual_timeout * 2.0 ** self._recent_lone_failures()
        return max(min(doubled, _LONGEST_TIMEOUT), self._usual_timeout)

    @property
    def has_no_more_time(self) -> bool:
        return self._recent_lone_failures() == _MOST_DOUBLINGS

    def _recent_lone_failures(self) -> int:
        return self._lone_failures if time.monotonic() < self._patient_until else 0

    def committed(self, size: int, seconds: float) -> None:
        if seconds < self._aim / 2:
            self.most_bytes = max(self.most_bytes, min(2 * size, _MOST_BYTES))
        elif seconds > self._aim:
            self.most_bytes = min(self.most_bytes, max(int(size * self._aim / seconds), _MODEST_BYTES))

    def failed(self, size: int, records: int) -> None:
        self.most_bytes = max(min(self.most_bytes, size) // 4, _FEWEST_BYTES)
        if records == 1 and size > _MODEST_BYTES:
            self._lone_failures = min(self._recent_lone_failures() + 1, _MOST_DOUBLINGS)
            self._patient_until = time.monotonic() + _PATIENT_SECONDS
