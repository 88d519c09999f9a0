"""Sizes transactions by the time that they take, so that a slow or throttled broker still gets work through."""

_FIRST_BYTES, _FEWEST_BYTES, _MOST_BYTES = 2**20, 16 * 2**10, 8 * 2**20
_MODEST_BYTES = 256 * 2**10  # below this, slowness is seldom the fault of size
_LONGEST_TIMEOUT = 45.0  # a member must poll within a minute


class Pace:
    def __init__(self, broker_timeout: float) -> None:
        self._usual_timeout, self._aim = broker_timeout, broker_timeout / 5
        self.most_bytes = _FIRST_BYTES  # that a transaction is to write, unless one record alone makes more
        self.timeout = broker_timeout  # for the transactions of the next producer

    def committed(self, size: int, seconds: float) -> None:
        self.timeout = self._usual_timeout
        if seconds < self._aim / 2:
            self.most_bytes = max(self.most_bytes, min(2 * size, _MOST_BYTES))
        elif seconds > self._aim:
            self.most_bytes = min(self.most_bytes, max(int(size * self._aim / seconds), _MODEST_BYTES))

    def failed(self, size: int, records: int) -> None:
        self.most_bytes = max(min(self.most_bytes, size) // 4, _FEWEST_BYTES)
        if records == 1 and size > _MODEST_BYTES:
            # One message's units cannot be divided, so they get more time.
            self.timeout = max(min(2 * self.timeout, _LONGEST_TIMEOUT), self._usual_timeout)
