"""Reads the records of one batch (kafka.apache.org/documentation/#recordbatch), in bounded memory.

kafka-python's own reader decompresses a batch whole, which may take gigabytes. It also takes a header's name that is
not UTF-8 for a corrupt batch, and never gets past it.

    length | attributes | time delta | offset delta | key | value | header count | name | content | name | ...

A key, value, name or content is a varint length, which is -1 for null, and then its bytes.
"""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from typing import Any

from dfutag.schemas.headers import MOST_HEADERS
from dfutag.stream.clients.decompression import decompressed
from dfutag.stream.clients.protocols import LARGEST_RECORD, PREFIX_BYTES, Oversized, Record

_Stream = BufferedReader | BytesIO

_SKIP_BYTES = 2**20


def records_in(batch: Any, topic: str, partition: int) -> Iterator[tuple[Record, int]]:
    """Each record of one of kafka-python's batches, with its size once decompressed."""
    base_offset, is_timed_by_broker = batch.base_offset, batch.timestamp_type == batch.LOG_APPEND_TIME
    base_time = batch.max_timestamp if is_timed_by_broker else batch.first_timestamp
    if (stream := _stream_of(batch)) is None:
        for offset in range(base_offset, batch.next_offset):
            yield Oversized(topic, partition, offset, base_time, None, None, ()), 0
        return

    unread = 0  # of the record before
    for _ in range(batch.records_count):
        if unread:
            _skip(stream, unread)
        length = _varint(stream)
        end = stream.tell() + length
        stream.read(1)  # attributes, of which there are none yet
        time_delta, offset = _varint(stream), base_offset + _varint(stream)
        timestamp = base_time if is_timed_by_broker else base_time + time_delta
        if length <= LARGEST_RECORD:
            key, value, headers = _field(stream), _field(stream), _headers(stream)
            record = Record(topic, partition, offset, timestamp, key, value, headers)
        else:
            record = Oversized(topic, partition, offset, timestamp, *_starts_of_key_and_value(stream))
        unread = end - stream.tell()
        yield record, length


def legacy_records_in(batch: Any, topic: str, partition: int) -> Iterator[tuple[Record, int]]:
    """Of a topic that is kept in a format from before Kafka 0.11."""
    for old in batch:
        yield Record(topic, partition, old.offset, old.timestamp or 0, old.key, old.value, ()), old.size_in_bytes


def _stream_of(batch: Any) -> _Stream | None:
    # In place of the client's copy, so that there are never two.
    batch._buffer = bytes(batch._buffer)
    payload = BytesIO(batch._buffer)
    payload.seek(batch.HEADER_STRUCT.size)
    return decompressed(batch.compression_type, payload) if batch.compression_type else payload


def _varint(stream: _Stream) -> int:
    """Seven bits to a byte, the lowest first; the very lowest is the sign."""
    bits = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        bits |= (byte & 0x7F) << shift
        shift += 7
    bits |= byte << shift
    return (bits >> 1) ^ -(bits & 1)


def _field(stream: _Stream) -> bytes | None:
    return None if (size := _varint(stream)) < 0 else stream.read(size)


def _headers(stream: _Stream) -> list[tuple[str, bytes | None]]:
    if not (count := _varint(stream)):
        return []
    return [((_field(stream) or b"").decode(errors="replace"), _field(stream)) for _ in range(min(count, MOST_HEADERS))]


def _starts_of_key_and_value(stream: _Stream) -> tuple[bytes | None, bytes | None, tuple[()], int]:
    """With no headers, and the size of the whole value."""
    key, key_size = _start_of_field(stream)
    _skip(stream, key_size - len(key or b""))
    value, value_size = _start_of_field(stream)
    return key, value, (), value_size


def _start_of_field(stream: _Stream) -> tuple[bytes | None, int]:
    return (None, 0) if (size := _varint(stream)) < 0 else (stream.read(min(size, PREFIX_BYTES)), size)


def _skip(stream: _Stream, size: int) -> None:
    for left in range(size, 0, -_SKIP_BYTES):
        stream.read(min(left, _SKIP_BYTES))
