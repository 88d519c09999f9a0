"""The records of a compressed batch as a stream, so that no more of it is in memory than is being read."""

import gzip
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from typing import Any

import cramjam
import lz4.frame
import zstandard

from dfutag.stream.clients.protocols import LARGEST_EXPANSION

_GZIP, _SNAPPY, _LZ4, _ZSTD = 1, 2, 3, 4  # as a batch's attributes name them
_BUFFER_BYTES = 256 * 2**10
_JAVA_SNAPPY_MAGIC, _JAVA_SNAPPY_HEADER_BYTES = b"\x82SNAPPY\0", 16


def decompressed(codec: int, payload: BytesIO) -> BufferedReader | BytesIO | None:
    """From where `payload` stands. None if it can only be decompressed whole, and is too large for that."""
    if codec == _SNAPPY:
        return _unsnappied(memoryview(payload.getvalue())[payload.tell() :])
    openers: dict[int, Any] = {
        _GZIP: gzip.open,
        _LZ4: lz4.frame.open,
        _ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
    }
    return BufferedReader(openers[codec](payload), _BUFFER_BYTES)


def _unsnappied(payload: memoryview) -> BytesIO | None:
    if (size := sum(map(cramjam.snappy.decompress_raw_len, _snappy_blocks(payload)))) > LARGEST_EXPANSION:
        return None
    whole, filled = BytesIO(bytes(size)), 0
    with whole.getbuffer() as room:
        for block in _snappy_blocks(payload):
            filled += cramjam.snappy.decompress_raw_into(block, room[filled:])
    return whole


def _snappy_blocks(payload: memoryview) -> Iterator[memoryview]:
    """librdkafka writes one block. Java's client writes a header, and then each block behind its length."""
    if payload[: len(_JAVA_SNAPPY_MAGIC)] != _JAVA_SNAPPY_MAGIC:
        yield payload
        return
    end = _JAVA_SNAPPY_HEADER_BYTES
    while end < len(payload):
        start = end + 4
        end = start + int.from_bytes(payload[end:start])
        yield payload[start:end]
