"""kafka-python's own reader is the oracle for batches that it can read."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition, codec
from kafka.errors import CorruptRecordError
from kafka.record import default_records
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from dfutag.stream.clients import decompression, record_batches
from dfutag.stream.clients.kafka_python_fetches import _PartitionRecords
from dfutag.stream.clients.protocols import POLL_BYTES, PREFIX_BYTES, Oversized, Record

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
FIELDS = st.none() | st.binary(max_size=20) | st.integers(0, 70_000).map(lambda size: b"x" * size)
RECORDS = st.tuples(st.integers(0, 2**42), FIELDS, FIELDS, st.lists(st.tuples(st.text(max_size=5), FIELDS), max_size=3))


def batch_of(records, compression="none", magic=2):
    builder = MemoryRecordsBuilder(magic, CODECS[compression], 2**31)
    for record in records:
        builder.append(*record)
    builder.close()
    return bytes(builder.buffer())


def fetched(batch, start=0):
    return _PartitionRecords(start, TopicPartition("topic", 3), MemoryRecords(batch))


def polls(batch):
    fetch = fetched(batch)
    while fetch:
        yield fetch.take(1_000)


def read(batch):
    return [record for records in polls(batch) for record in records]


@given(st.lists(RECORDS, min_size=1, max_size=6), st.sampled_from(list(CODECS)))
def test_records_are_those_that_the_client_reads(records, compression):
    [oracle] = MemoryRecords(batch := batch_of(records, compression))
    assert read(batch) == [Record("topic", 3, r.offset, r.timestamp, r.key, r.value, r.headers) for r in oracle]


def test_a_format_from_before_transactions_is_read():
    assert read(batch_of([(5, b"key", b"value")], magic=1)) == [Record("topic", 3, 0, 5, b"key", b"value", ())]


def test_a_batch_that_fails_its_checksum_is_an_error():
    with pytest.raises(CorruptRecordError, match="checksum"):
        read(batch_of([(5, None, b"value")]).replace(b"value", b"valve"))


@pytest.mark.parametrize("compression", CODECS)
def test_of_an_oversized_record_only_the_start_is_kept_and_its_neighbours_are_whole(monkeypatch, compression):
    monkeypatch.setattr(record_batches, "LARGEST_RECORD", 2 * PREFIX_BYTES)
    large, start = b"x" * 3_000_000, b"x" * PREFIX_BYTES
    records = [(None, b"a", []), (b"k", large, []), (large, b"b", []), (None, None, [("h", large)]), (None, b"c", [])]
    assert read(batch_of([(7, *record) for record in records], compression)) == [
        Record("topic", 3, 0, 7, None, b"a", []),
        Oversized("topic", 3, 1, 7, b"k", start, (), len(large)),
        Oversized("topic", 3, 2, 7, start, b"b", (), 1),
        Oversized("topic", 3, 3, 7, None, None, (), 0),
        Record("topic", 3, 4, 7, None, b"c", []),
    ]


@pytest.mark.parametrize("compression", ["gzip", "lz4", "zstd"])
def test_a_compressed_batch_is_never_in_memory_whole(compression):
    batch = batch_of([(7, None, bytes(POLL_BYTES))] * 20, compression)
    tracemalloc.start()
    try:
        counts = [len(records) for records in polls(batch)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counts == [1] * 20
    assert peak < 5 * POLL_BYTES


@pytest.mark.parametrize("as_java_does", [True, False])
def test_snappy_that_expands_too_far_is_not_decompressed_but_each_offset_is_accounted_for(monkeypatch, as_java_does):
    monkeypatch.setattr(default_records, "snappy_encode", lambda data: codec.snappy_encode(data, as_java_does))
    batch = batch_of([(7, None, bytes(100_000))] * 2, "snappy")
    assert [record.value for record in read(batch)] == [bytes(100_000)] * 2
    monkeypatch.setattr(decompression, "LARGEST_EXPANSION", 150_000)
    assert read(batch) == [Oversized("topic", 3, offset, 7, None, None, ()) for offset in (0, 1)]
