"""Reads a record whatever its headers are. This reaches into kafka-python, which is pinned.

The client takes a header's name that is not UTF-8 for a corrupt batch, and never gets past it. And a record may have
millions of headers.
"""

from typing import Any

from kafka.record.default_records import ControlRecord, DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from dfutag.schemas.headers import MOST_HEADERS


def _field(buffer: bytearray, at: int) -> tuple[bytes | None, int]:
    size, at = decode_varint(buffer, at)
    return (None, at) if size < 0 else (bytes(buffer[at : at + size]), at + size)


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def _read_msg(self: Any) -> Any:
        buffer = self._buffer
        length, at = decode_varint(buffer, self._pos)
        self._pos = at + length
        time_delta, at = decode_varint(buffer, at + 1)  # past the attributes
        offset_delta, at = decode_varint(buffer, at)
        key, at = _field(buffer, at)
        value, at = _field(buffer, at)
        count, at = decode_varint(buffer, at)
        headers = []
        for _ in range(min(count, MOST_HEADERS)):
            name, at = _field(buffer, at)
            content, at = _field(buffer, at)
            headers.append(((name or b"").decode(errors="replace"), content))
        clock = self.timestamp_type
        timestamp = self.max_timestamp if clock == self.LOG_APPEND_TIME else self.first_timestamp + time_delta
        kind = ControlRecord if self.is_control_batch else DefaultRecord
        return kind(length, self.base_offset + offset_delta, timestamp, clock, key, value, headers)


class Batches:
    """Stands in for the batches of one fetch."""

    def __init__(self, fetched: Any) -> None:
        self._fetched, self.has_next = fetched, fetched.has_next

    def next_batch(self) -> Any:
        batch = self._fetched.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _Batch
        return batch
