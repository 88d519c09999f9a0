"""What dfutag needs of a Kafka client. Each method returns or raises within the broker timeout.

tests/stream/clients/test_protocols.py holds every implementation to these contracts.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec import Struct

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.headers import Headers
from dfutag.schemas.limits import MAX_RECORD_BYTES

Partition = tuple[str, int]
Offsets = dict[Partition, int]
Write = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers. A header without a value is written with an empty one."""
Writes = Mapping[Partition, Sequence[Write]]

LARGEST_RECORD = MAX_RECORD_BYTES * 3 // 2  # room for the largest message in a dead letter, as base64
# Of a batch that has to be decompressed whole. librdkafka triples its buffer, so it may give up at a third of this.
LARGEST_EXPANSION = 3 * (MAX_RECORD_BYTES + 2**20)
PREFIX_BYTES = 512 * 2**10  # of a key or value that is too large to keep: enough to recognise it by
LARGEST_BATCH = 512 * 2**10
POLL_BYTES = 2 * 2**20
MAX_POLL_INTERVAL = 60.0


class BrokerTrouble(DfutagError):
    """Try again, with new connections. After a failed commit, whether it took effect is unknown."""


class OffsetGone(BrokerTrouble):
    """The next offset of some partition is not in its log. Reading goes on only after `read_from`."""


class AccessRefused(DfutagError):
    """Never retry: an ACL is missing."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"Kafka refused access ({cause}). docs/operations.md lists the ACLs needed.")


class TopicRefused(DfutagError):
    """Never retry with the same settings: the broker, or a policy of its, does not allow such a topic."""


class Record(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int  # milliseconds
    key: bytes | None
    value: bytes | None
    headers: Headers


class Oversized(Record, frozen=True, gc=False):
    """Stands for a record that is too large to hold once decompressed. Key and value are at most their starts."""

    value_size: int = 0  # of the whole; 0 if the record could not be told from the rest of its batch


def size_of(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """At least the bytes that these take in a record, the record's own framing aside."""
    size = len(key or b"") + len(value or b"")
    if headers:
        size += sum(len(name.encode()) + len(content or b"") + 10 for name, content in headers)
    return size


class Mark(NamedTuple):
    """An offset that a group has committed, and the note that Kafka keeps with it."""

    offset: int
    note: str = ""


Marks = dict[Partition, Mark]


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


class Member(Protocol):
    """A place in a group. It is given partitions, the same numbers of each topic, but reads nothing."""

    ownership: Ownership | None
    """Becomes None when partitions are revoked or lost, and a new object when they are assigned."""

    def poll(self, timeout: float) -> None:
        """Let a rebalance go on. A member that does not poll for `MAX_POLL_INTERVAL` loses its place."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Reads committed records only, outside any group, and never commits an offset itself."""

    def read_from(self, offsets: Offsets) -> None:
        """Read exactly these partitions. A later call may move on in one, or back to a record that was polled."""

    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        """Return as soon as there is any record, and stop at the one that passes `POLL_BYTES`, decompressed."""

    def positions(self) -> Offsets:
        """The next offset to read, past any transaction markers."""

    def committed(self, partitions: Collection[Partition]) -> Marks:
        """The group's offsets, once no open transaction can change them."""

    def membership(self) -> object:
        """For committing offsets of a group that has no members."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Transactional. Opening one aborts what any earlier producer with its id left open. Call through `commit`."""

    def begin(self) -> None: ...

    def write(self, writes: Writes) -> Offsets:
        """Raise unless the broker took every record. Return, for each partition, the offset of one of the last.

        A partition whose last record is over `LARGEST_BATCH` may be left out.
        """

    def write_offsets(self, marks: Marks, membership: object) -> None: ...

    def commit(self) -> None: ...

    def abort(self) -> None: ...

    def close(self) -> None: ...


class Admin(Protocol):
    def describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        """Of the topics that exist."""

    def identify(self, topics: Sequence[str]) -> dict[str, str]:
        """The id of each topic that exists, which is new if it is created again. Empty on brokers before 2.8."""

    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str], trial: bool) -> None:
        """Succeeds if the topic already exists. A trial creates nothing, but raises `TopicRefused` all the same."""

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets: ...

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        """High watermarks: open transactions are counted."""

    def stable_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        """How far a reader can get now: to the first open transaction, or else to the end."""

    def delete_group(self, group: str) -> None:
        """With its offsets, if the broker allows it."""

    def close(self) -> None: ...


class Client(Protocol):
    def admin(self) -> Admin: ...

    def member(self, group: str, topics: Sequence[str]) -> Member: ...

    def reader(self, group: str) -> Reader:
        """For what dfutag wrote. An offset that no longer exists becomes the earliest that does."""

    def input_reader(self, group: str) -> Reader:
        """For what anyone wrote, however well it is compressed. It skips nothing, but raises `OffsetGone`."""

    def producer(self, transactional_id: str, batch_bytes: int, timeout: float) -> Producer:
        """`timeout` is the longest that one of its transactions may take."""
