"""Mends how kafka-python unpacks what it has fetched. This reaches into the client, which is pinned.

It fails on a control batch that compaction has emptied (Java's client did too: KAFKA-7467). And it bounds a poll only
by a count of records, each of which may be tens of megabytes once it is decompressed.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError

from dfutag.stream.clients.protocols import POLL_BYTES, Record
from dfutag.stream.clients.record_batches import legacy_records_in, records_in


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    room = POLL_BYTES
    bytes_read: int
    _last_offset: int | None = None  # of the fetch, once its last batch is reached

    def _unpack_records(self, partition: Any, batches: Any, *_: Any) -> Iterator[Record]:
        for batch in batches:
            if self.check_crcs and not batch.validate_crc():
                raise CorruptRecordError(f"A batch of {partition} at offset {batch.base_offset} fails its checksum.")
            if batch.magic < 2:
                yield from self._counted(legacy_records_in(batch, *partition))
                continue
            self.leader_epoch = batch.leader_epoch
            if self._is_committed_data(batch):
                self._last_offset = None if batches.has_next() else batch.last_offset
                yield from self._counted(records_in(batch, *partition))
            self.next_fetch_offset = batch.next_offset  # compaction may have taken its last records
        self.drain()

    def _counted(self, records: Iterator[tuple[Record, int]]) -> Iterator[Record]:
        for record, size in records:
            self.bytes_read += size
            self.next_fetch_offset = record.offset + 1
            yield record

    def _is_committed_data(self, batch: Any) -> bool:
        if batch.has_producer_id():
            self._consume_aborted_transactions_up_to(batch.last_offset)
        if not batch.is_control_batch:
            return not self._is_batch_aborted(batch)
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return False

    def take(self, n: int) -> list[Record]:
        self._maybe_raise_next_inline_exception()
        records, full_at = [], self.bytes_read + self.room
        try:
            for record in islice(self.record_iterator, n):
                records.append(record)
                # Going on from the very last record frees the client's two copies of it.
                if self.bytes_read >= full_at and record.offset != self._last_offset:
                    break
        except Exception as error:
            if not records:
                raise
            self._next_inline_exception = error
        return records


class Fetches:
    """Takes over a consumer's polls."""

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer, self._room = consumer, POLL_BYTES
        fetcher = consumer._fetcher
        self._append, self._parse = fetcher._append, fetcher._parse_fetched_data
        fetcher._append, fetcher._parse_fetched_data = self._append_while_there_is_room, self._parse_and_let_go
        fetcher.PartitionRecords = _PartitionRecords

    def poll(self, timeout: float, most: int) -> list[Record]:
        self._room = POLL_BYTES
        return [record for records in self._consumer.poll(timeout * 1000, most).values() for record in records]

    def _parse_and_let_go(self, completed: Any) -> Any:
        """The client's I/O thread holds on to a response for longer than its records are needed."""
        parsed = self._parse(completed)
        completed.partition_data.records = b""
        return parsed

    def _append_while_there_is_room(self, drained: Any, fetched: Any, wanted: int, update_offsets: bool) -> int:
        """The client goes on until this has reported as many records as it wanted."""
        fetched.room, before = self._room, fetched.bytes_read
        appended: int = self._append(drained, fetched, wanted, update_offsets)
        self._room -= fetched.bytes_read - before
        return appended if self._room > 0 else wanted
