"""Fills kafka-python's record batches directly.

`send` checks metadata, takes locks and builds a future for every record: most of what writing one costs.
Here `send` only opens each batch, and the records after it go straight in. That reaches into the client, so its version
is pinned, and a test checks that every record arrives whole and in order.
"""

import time
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from dfutag.stream.clients.protocols import Offsets, Writes


def send_all(producer: KafkaProducer, writes: Writes) -> Offsets:
    """Return once the broker has every record, with the offset at which each partition's last batch began."""
    accumulator, now = producer._accumulator, int(time.time() * 1000)
    futures: list[Any] = []
    latest = {}
    for (topic, number), records in writes.items():
        partition, pending = TopicPartition(topic, number), iter(records)
        record = next(pending, None)
        while record is not None:
            latest[partition] = producer.send(topic, record[1], record[0], partition=number, timestamp_ms=now)
            futures.append(latest[partition])
            # The lock keeps the sender from taking the batch. If it already has, `send` opens another.
            with accumulator._tp_lock(partition):
                queue = accumulator._batches[partition]
                if not queue:
                    record = next(pending, None)
                    continue
                futures.append(queue[-1].produce_future)
                append = queue[-1].records.append
                record = next((r for r in pending if append(now, r[0], r[1], ()) is None), None)
    producer.flush()
    for future in futures:
        # A batch that the client had to split never completes, and counts as failed.
        if not future.succeeded():
            raise future.exception or KafkaError("a batch was too large for its topic")
    return {partition: future.value.offset for partition, future in latest.items()}
