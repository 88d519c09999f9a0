"""The faster client, confluent-kafka (librdkafka)."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import methodcaller
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from dfutag.schemas.files import decode_file
from dfutag.schemas.headers import MOST_HEADERS, Headers, filled
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.confluent_admin import ConfluentAdmin
from dfutag.stream.clients.confluent_errors import translated
from dfutag.stream.clients.options import check_client_options
from dfutag.stream.clients.protocols import (
    LARGEST_BATCH,
    LARGEST_EXPANSION,
    LARGEST_RECORD,
    MAX_POLL_INTERVAL,
    POLL_BYTES,
    BrokerTrouble,
    Mark,
    Marks,
    Offsets,
    Oversized,
    Ownership,
    Partition,
    Record,
    Writes,
    size_of,
)
from dfutag.stream.clients.waiting import within

# On a bad name, `headers` returns a broken list with an error set. Called directly, Python may use that and crash.
_read_headers = methodcaller("headers")
_TOKEN_SECONDS = 60  # after which the token file is read again
# librdkafka decompresses all of a fetch at once, from every broker, and this much zstd can expand to 130 MB.
# A broker always sends one whole batch, however large.
_INPUT_FETCH_BYTES = 4 * 2**10
# librdkafka gives up on these at once, though they last only while a coordinator starts or moves.
_ASK_AGAIN = (
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
)
_RETRY_SECONDS = 0.1


def _with_offsets(partitions: Iterable[TopicPartition]) -> Iterator[tuple[Partition, TopicPartition]]:
    for found in partitions:
        if found.error:
            raise KafkaException(found.error)
        if found.offset >= 0:
            yield (found.topic, found.partition), found


def _note_of(found: TopicPartition) -> str:
    """The client reads on past a note that does not end in a NUL, as one that another program wrote may not."""
    try:
        return found.metadata or ""
    except UnicodeDecodeError:
        return ""


def _headers_of(message: Any) -> Headers:
    """The client gives none of them if one's name is not UTF-8."""
    try:
        headers: Headers = _read_headers(message) or ()
    except (UnicodeDecodeError, SystemError):
        return ()
    return headers[:MOST_HEADERS]


def _close(consumer: Consumer) -> None:
    with suppress(Exception):
        within(1.5, "closing", consumer.close)


class Confluent:
    def __init__(self, settings: Settings) -> None:
        check_client_options(settings.client_options)
        self._settings = settings

    def _config(self, own: dict[str, Any]) -> dict[str, Any]:
        settings, token_file = self._settings, self._settings.sasl_token_file
        common = {
            "bootstrap.servers": ",".join(settings.bootstrap_servers),
            "client.id": "dfutag",
            "logger": logging.getLogger("kafka"),
            "reconnect.backoff.max.ms": 1000,
            "allow.auto.create.topics": False,
            "security.protocol": settings.security_protocol,
            "ssl.ca.location": settings.ssl_ca_file,
            "ssl.certificate.location": settings.ssl_certificate_file,
            "ssl.key.location": settings.ssl_key_file,
            "ssl.key.password": settings.ssl_key_password and settings.ssl_key_password.get_secret_value(),
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password and settings.sasl_password.get_secret_value(),
            "oauth_cb": token_file and (lambda _: (decode_file(token_file).strip(), time.time() + _TOKEN_SECONDS)),
        }
        return {name: value for name, value in (common | own | settings.client_options).items() if value is not None}

    @translated()
    def admin(self) -> ConfluentAdmin:
        admin = ConfluentAdmin(AdminClient(self._config({})), self._settings.broker_timeout)
        admin.describe([])  # librdkafka connects lazily
        return admin

    @translated()
    def member(self, group: str, topics: Sequence[str]) -> "_Member":
        session_ms = int(self._settings.session_timeout * 1000)
        own = {
            "partition.assignment.strategy": "range",
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": session_ms // 20,
            "max.poll.interval.ms": max(int(MAX_POLL_INTERVAL * 1000), session_ms),
        }
        return _Member(self._consumer(group, own), topics)

    @translated()
    def reader(self, group: str) -> "_Reader":
        own = {
            "auto.offset.reset": "earliest",
            "fetch.max.bytes": 8 * 2**20,
            "receive.message.max.bytes": 4 * LARGEST_RECORD,  # room for the largest in zstd, if its topic asks for that
        }
        return _Reader(self._consumer(group, own), self._settings.broker_timeout, passes_over=False)

    @translated()
    def input_reader(self, group: str) -> "_Reader":
        own = {
            "auto.offset.reset": "error",
            "fetch.max.bytes": _INPUT_FETCH_BYTES,
            "message.max.bytes": 1000,  # limits nothing that is read, but fetch.max.bytes may not be below it
            "receive.message.max.bytes": LARGEST_EXPANSION,  # also bounds what a batch in zstd may expand to
        }
        return _Reader(self._consumer(group, own), self._settings.broker_timeout, passes_over=True)

    def _consumer(self, group: str, own: dict[str, Any]) -> Consumer:
        common = {
            "group.id": group,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 250,
            "queued.max.messages.kbytes": 16 * 2**10,
            "fetch.queue.backoff.ms": 10,  # at the default of a second, a busy worker runs dry
        }
        return Consumer(self._config(common | own))

    @translated()
    def producer(self, transactional_id: str, batch_bytes: int, timeout: float) -> "_Producer":
        own = {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": int(timeout * 1000),
            "message.max.bytes": LARGEST_RECORD,
            "batch.size": batch_bytes,
            "linger.ms": 100,  # every write ends in a flush
            "queue.buffering.max.messages": 0,
            "retry.backoff.ms": 2,
        }
        producer = Producer(self._config(own))
        producer.poll(0)  # fetches an OAUTHBEARER token
        # Without metadata, librdkafka waits half a second before it looks for the coordinator again.
        producer.list_topics(timeout=timeout)
        producer.init_transactions(timeout)
        return _Producer(producer, timeout)


class _Member:
    def __init__(self, consumer: Consumer, topics: Sequence[str]) -> None:
        self._consumer = consumer
        self.ownership: Ownership | None = None
        consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._taken, on_lost=self._taken)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])
        owned = frozenset((partition.topic, partition.partition) for partition in partitions)
        self.ownership = Ownership(owned, consumer.consumer_group_metadata())

    def _taken(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.ownership = None

    @translated()
    def poll(self, timeout: float) -> None:
        # With nothing assigned, only an error can come.
        if (message := self._consumer.poll(timeout)) is not None:
            raise KafkaException(message.error())

    def close(self) -> None:
        _close(self._consumer)


class _Reader:
    def __init__(self, consumer: Consumer, timeout: float, passes_over: bool) -> None:
        """Unless it `passes_over` a batch that expands too far, such a batch is an error."""
        self._consumer: Any = consumer
        self._timeout, self._passes_over = timeout, passes_over
        self._starts: Offsets = {}
        # After going back in a partition, the client may give the position that it had reached until a record comes.
        self._last_polled: Offsets = {}
        self._rewound: set[Partition] = set()
        self._error: KafkaError | None = None  # that came behind records, which are returned first

    @translated()
    def read_from(self, offsets: Offsets) -> None:
        self._rewound = {at for at, offset in offsets.items() if offset <= self._last_polled.get(at, -1)}
        self._starts, self._error = dict(offsets), None
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in offsets.items()])

    @translated()
    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        records: list[Record] = []
        size = 0
        # One at a time, since `consume` waits to fill its count and takes no heed of size.
        while not self._error and len(records) < most and size < POLL_BYTES:
            if (message := self._consumer.poll(0 if records else timeout)) is None:
                break
            if not (error := message.error()):
                key, value, headers = message.key(), message.value(), _headers_of(message)
                at, offset = (message.topic(), message.partition()), message.offset()
                records.append(Record(*at, offset, message.timestamp()[1], key, value, headers))
                size += size_of(key, value, headers)
                self._last_polled[at] = offset
                self._rewound.discard(at)
            elif error.code() == KafkaError._BAD_COMPRESSION and self._passes_over:
                return [*records, self._pass_over(message.topic(), message.partition(), message.offset())]
            else:
                self._error = error
        if self._error and not records:
            raise KafkaException(self._error)
        return records

    def _pass_over(self, topic: str, number: int, batch_start: int) -> Oversized:
        """The next record of a batch that expands too far. The client would ask for that batch for ever."""
        offset = max(batch_start, self.positions()[topic, number])
        self._last_polled[topic, number], self._starts[topic, number] = offset, offset + 1
        self._consumer.seek(TopicPartition(topic, number, offset + 1))
        return Oversized(topic, number, offset, int(time.time() * 1000), None, None, ())

    @translated()
    def positions(self) -> Offsets:
        read = self._consumer.position([TopicPartition(*at) for at in self._starts if at not in self._rewound])
        return self._starts | {at: max(found.offset, self._starts[at]) for at, found in _with_offsets(read)}

    @translated()
    def committed(self, partitions: Collection[Partition]) -> Marks:
        self._consumer.poll(0)  # fetches an OAUTHBEARER token; nothing is assigned yet
        asked, deadline = [TopicPartition(*partition) for partition in partitions], time.monotonic() + self._timeout
        while True:
            try:
                answers = self._consumer.committed(asked, max(deadline - time.monotonic(), _RETRY_SECONDS))
                return {at: Mark(found.offset, _note_of(found)) for at, found in _with_offsets(answers)}
            except KafkaException as error:
                if error.args[0].code() not in _ASK_AGAIN or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)

    def membership(self) -> object:
        return self._consumer.consumer_group_metadata()

    def close(self) -> None:
        _close(self._consumer)


class _Producer:
    def __init__(self, producer: Producer, timeout: float) -> None:
        self._producer, self._timeout = producer, timeout

    @translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @translated()
    def write(self, writes: Writes) -> Offsets:
        # librdkafka refuses to commit after any failed delivery, so only each partition's last needs a report.
        reports: list[tuple[Any, Any]] = []
        produce: Any = self._producer.produce
        for (topic, partition), records in writes.items():
            for key, value, headers in records[:-1]:
                if headers:
                    produce(topic, value, key, partition, headers=filled(headers))
                else:
                    produce(topic, value, key, partition)
            for key, value, headers in records[-1:]:
                # A report holds a copy of its record.
                wanted = (lambda *report: reports.append(report)) if len(value or b"") <= LARGEST_BATCH else None
                produce(topic, value, key, partition, wanted, headers=filled(headers))
        if self._producer.flush(self._timeout):
            raise BrokerTrouble("Kafka did not acknowledge a batch in time.")
        for error, _ in reports:
            if error:
                raise KafkaException(error)
        return {(message.topic(), message.partition()): message.offset() for _, message in reports}

    @translated()
    def write_offsets(self, marks: Marks, membership: object) -> None:
        offsets = [TopicPartition(*partition, *mark) for partition, mark in marks.items()]
        self._producer.send_offsets_to_transaction(offsets, membership, self._timeout)

    @translated()
    def commit(self) -> None:
        self._producer.commit_transaction(self._timeout)

    @translated()
    def abort(self) -> None:
        self._producer.abort_transaction(self._timeout)

    def close(self) -> None:
        with suppress(KafkaException, SystemError):
            self._producer.purge(in_flight=False, blocking=False)
