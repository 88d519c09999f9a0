"""Fills kafka-python's record batches directly.

`send` checks metadata, takes locks and builds a future for every record, which is most of what writing one costs, and
it refuses a record with neither key nor value. This reaches into the client, so its version is pinned, and a test
checks that every record arrives whole and in order.
"""

import time
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from dfutag.schemas.headers import filled
from dfutag.stream.clients.protocols import Offsets, Writes


def send_all(producer: KafkaProducer, writes: Writes) -> Offsets:
    """Return once the broker has every record, with the offset at which each partition's last batch began."""
    accumulator, now = producer._accumulator, int(time.time() * 1000)
    futures: list[Any] = []
    latest = {}
    for (topic, number), records in writes.items():
        partition, pending = TopicPartition(topic, number), iter(records)
        if number not in producer.partitions_for(topic):
            raise KafkaError(f"{topic} has no partition {number}")
        record = next(pending, None)
        while record is not None:
            key, value, headers = record
            producer._transaction_manager.maybe_add_partition_to_transaction(partition)
            latest[partition] = accumulator.append(partition, now, key, value, filled(headers))[0]
            futures.append(latest[partition])
            # The lock keeps the sender from taking the batch. If it already has, the next record opens another.
            with accumulator._tp_lock(partition):
                if queue := accumulator._batches[partition]:
                    futures.append(queue[-1].produce_future)
                    append = queue[-1].records.append
                    record = next((r for r in pending if not append(now, r[0], r[1], r[2] and filled(r[2]))), None)
                else:
                    record = next(pending, None)
            producer._sender.wakeup()
    producer.flush()
    for future in futures:
        # A batch that the client had to split never completes, and counts as failed.
        if not future.succeeded():
            raise future.exception or KafkaError("a batch was too large for its topic")
    return {partition: future.value.offset for partition, future in latest.items()}
