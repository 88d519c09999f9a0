"""What the worker needs of a Kafka client. Each method returns or raises within the broker timeout."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from threading import Thread
from typing import Protocol, TypeVar

from kafka.partitioner.default import murmur2

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.limits import MAX_RECORD_BYTES
from dfutag.schemas.settings import Settings

Partition = tuple[str, int]
Offsets = dict[Partition, int]
Writes = Mapping[Partition, Sequence[tuple[bytes | None, bytes | None]]]
"""Keys and values, by the partition that they go to."""

Result = TypeVar("Result")

LARGEST_RECORD = MAX_RECORD_BYTES * 3 // 2  # room for the largest message in a dead letter, as base64
LARGEST_BATCH = 512 * 2**10
MAX_POLL_INTERVAL = 60.0


class BrokerTrouble(DfutagError):
    """Try again, with new connections. After a failed commit, whether it took effect is unknown."""


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...  # milliseconds
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


@dataclass(frozen=True, eq=False)
class Ownership:
    """The partitions that one generation of the group gave this worker."""

    partitions: frozenset[Partition]
    # Taken at assignment. Asked for later, the client may have reset it to a value that the broker does not fence.
    membership: object


@dataclass(frozen=True)
class TopicFacts:
    partitions: int
    config: Mapping[str, str]  # empty if the broker would not say


class Consumer(Protocol):
    """Reads committed records only, and never commits an offset itself."""

    ownership: Ownership | None
    """Changes only inside `poll`: to None when partitions are revoked or lost, to a new object when assigned."""

    def join(self, topics: Sequence[str]) -> None:
        """Join the group. An assignment yields no records until `read_from`."""

    def read_from(self, offsets: Offsets) -> None:
        """Read exactly these partitions. An offset that no longer exists becomes the earliest that does."""

    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        """Return as soon as there is any record."""

    def positions(self) -> Offsets:
        """The next offset to read, past any transaction markers."""

    def committed(self, partitions: Collection[Partition]) -> Offsets:
        """The group's offsets, once no open transaction can change them."""

    def membership(self) -> object: ...

    def close(self) -> None: ...


class Producer(Protocol):
    """Transactional. Opening one aborts what any earlier producer with its id left open. Call through `commit`."""

    def begin(self) -> None: ...

    def write(self, writes: Writes) -> Offsets:
        """Raise unless the broker took every record. Return, for each partition, an offset near the last written."""

    def write_offsets(self, offsets: Offsets, membership: object) -> None: ...

    def commit(self) -> None: ...

    def abort(self) -> None: ...

    def close(self) -> None: ...


class Admin(Protocol):
    def describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        """Of the topics that exist."""

    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str]) -> None:
        """Succeeds if the topic already exists."""

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets: ...

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        """High watermarks: open transactions are counted."""

    def close(self) -> None: ...


class Client(Protocol):
    def admin(self) -> Admin: ...

    def consumer(self, group: str) -> Consumer: ...

    def producer(self, transactional_id: str, batch_bytes: int) -> Producer: ...


def client_for(settings: Settings) -> Client:
    if settings.client == "kafka-python":
        from dfutag.stream.clients.kafka_python import KafkaPython

        return KafkaPython(settings)
    try:
        from dfutag.stream.clients.confluent import Confluent
    except ImportError:
        raise DfutagError("--client confluent needs confluent-kafka. Install dfutag's confluent extra.") from None
    return Confluent(settings)


@lru_cache(maxsize=50_000)
def partition_of(key: bytes, partitions: int) -> int:
    """As the Java client's default partitioner does it."""
    partition: int = (murmur2(key) & 0x7FFFFFFF) % partitions
    return partition


def within(seconds: float, doing: str, call: Callable[[], Result]) -> Result:
    """Bound a call that may never return. If it does not, its thread is abandoned, and so must its client be."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, name=doing, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise BrokerTrouble(f"No answer from Kafka in {seconds:g} s while {doing}.") from None
