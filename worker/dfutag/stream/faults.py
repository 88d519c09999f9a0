"""Tells a record that trips over a fault of ours from a worker that is broken, and must stop before it does harm."""

import logging
import time
from collections.abc import Callable

from dfutag.schemas.errors import DfutagError, Reason, Rejected
from dfutag.stream.clients.protocols import Record

log = logging.getLogger(__name__)

_WINDOW_SECONDS = 3_600
_NEVER_THE_RECORDS = (MemoryError, OSError, ImportError, SystemError)


class Faults:
    def __init__(self, limit: int, self_test: Callable[[], object]) -> None:
        """`self_test` tags something that is known to be good."""
        self._limit, self._self_test = limit, self_test
        # By the record's place, since a failed commit brings the same record back.
        self._recent: dict[tuple[str, int, int], float] = {}

    def stop_if_broken(self, error: Exception) -> None:
        if isinstance(error, DfutagError):
            raise error
        if isinstance(error, _NEVER_THE_RECORDS) or not self._passes_self_test():
            log.error("The pipeline is broken", exc_info=error)
            raise DfutagError(
                f"Stopped by a fault that is not in the input ({type(error).__name__}); the log has its trace. "
                "Nothing is lost: mend the cause and start the worker again."
            ) from None

    def excuse(self, record: Record, error: Exception) -> Rejected:
        """The reason for the dead letter of a record that raised this alone. Raises if there have been too many."""
        now, where = time.monotonic(), {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        log.error("A record broke the pipeline", exc_info=error, extra=where)
        self._recent = {place: when for place, when in self._recent.items() if now - when < _WINDOW_SECONDS}
        self._recent[record.topic, record.partition, record.offset] = now
        if len(self._recent) > self._limit:
            raise DfutagError(
                f"Stopped at {record.topic}[{record.partition}] offset {record.offset}: more than {self._limit} "
                f"records in an hour have met a fault in dfutag ({type(error).__name__}); the log has their traces. "
                "Nothing is lost. Upgrade, or raise internal_error_limit to pass them on as dead letters."
            ) from None
        return Rejected(Reason.INTERNAL_ERROR, f"a fault in dfutag ({type(error).__name__}); see its log")

    def _passes_self_test(self) -> bool:
        try:
            self._self_test()
        except Exception:
            return False
        return True
