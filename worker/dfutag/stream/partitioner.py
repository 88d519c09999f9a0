"""Which partition a key belongs on."""

from functools import lru_cache

from kafka.partitioner.default import murmur2


@lru_cache(maxsize=50_000)
def partition_of(key: bytes, partitions: int) -> int:
    """As the Java client's default partitioner does it."""
    partition: int = (murmur2(key) & 0x7FFFFFFF) % partitions
    return partition
