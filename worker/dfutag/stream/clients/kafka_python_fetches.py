"""Mends how kafka-python unpacks what it has fetched. This reaches into the client, which is pinned.

It fails on a control batch that compaction has emptied (Java's client did too: KAFKA-7467). And it bounds a poll only
by a count of records, each of which may be tens of megabytes once it is decompressed.
"""

from itertools import islice
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher

from dfutag.stream.clients.kafka_python_records import Batches
from dfutag.stream.clients.protocols import POLL_BYTES


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    room = POLL_BYTES

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: Any) -> Any:
        self._batches: Any = Batches(batches)
        return super()._unpack_records(partition, self._batches, *deserializers)

    def drain(self) -> None:
        self._batches = None
        super().drain()

    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))

    def take(self, n: int) -> list[Any]:
        self._maybe_raise_next_inline_exception()
        records, full_at = [], self.bytes_read + self.room
        try:
            for record in islice(self.record_iterator, n):
                records.append(record)
                # The last batch is taken to its end, which frees the client's two copies of it.
                if self.bytes_read >= full_at and self._batches.has_next():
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

    def poll(self, timeout: float, most: int) -> list[Any]:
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
