"""The faster client, confluent-kafka (librdkafka)."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.files import decode_file
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.options import check_client_options
from dfutag.stream.clients.protocols import (
    LARGEST_RECORD,
    MAX_POLL_INTERVAL,
    BrokerTrouble,
    Offsets,
    Ownership,
    Partition,
    Record,
    TopicFacts,
    Writes,
    within,
)

_TOKEN_SECONDS = 60  # after which the token file is read again


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as exception:
        # A fatal error, such as being fenced, surfaces as a SystemError if a delivery callback runs after it.
        cause = exception.__cause__ if isinstance(exception, SystemError) else exception
        if not isinstance(cause, KafkaException):
            raise
        error = cause.args[0]
        if "AUTHORIZATION_FAILED" in error.name():
            raise DfutagError(f"Kafka refused access ({error.str()}). docs/operations.md lists the ACLs.") from None
        if error.code() in (KafkaError._INVALID_ARG, KafkaError.INVALID_SESSION_TIMEOUT):
            raise DfutagError(f"Bad setting: {error.str()}") from None
        raise BrokerTrouble(f"{error.name()}: {error.str()}") from None


def _as_list(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _as_offsets(partitions: Iterable[TopicPartition]) -> Offsets:
    offsets = {}
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
        if partition.offset >= 0:
            offsets[partition.topic, partition.partition] = partition.offset
    return offsets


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

    @_translated()
    def admin(self) -> "_Admin":
        admin = _Admin(AdminClient(self._config({})), self._settings.broker_timeout)
        admin.describe([])  # librdkafka connects lazily
        return admin

    @_translated()
    def consumer(self, group: str) -> "_Consumer":
        session_ms = int(self._settings.session_timeout * 1000)
        own = {
            "group.id": group,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "partition.assignment.strategy": "range",
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": session_ms // 20,
            "max.poll.interval.ms": max(int(MAX_POLL_INTERVAL * 1000), session_ms),
            "fetch.max.bytes": 8 * 2**20,
            "fetch.wait.max.ms": 250,
            "queued.max.messages.kbytes": 16 * 2**10,
            "fetch.queue.backoff.ms": 10,  # at the default of a second, a busy worker runs dry
        }
        return _Consumer(Consumer(self._config(own)), self._settings.broker_timeout)

    @_translated()
    def producer(self, transactional_id: str, batch_bytes: int) -> "_Producer":
        timeout = self._settings.broker_timeout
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


class _Admin:
    def __init__(self, admin: AdminClient, timeout: float) -> None:
        self._admin, self._timeout = admin, timeout

    @_translated()
    def describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        self._admin.poll(0)
        found = self._admin.list_topics(timeout=self._timeout).topics
        resources = [ConfigResource("topic", name) for name in topics if name in found and found[name].partitions]
        answers = self._admin.describe_configs(resources, request_timeout=self._timeout) if resources else {}
        facts = {}
        for resource, answer in answers.items():
            config = {} if answer.exception() else {key: entry.value for key, entry in answer.result().items()}
            facts[resource.name] = TopicFacts(len(found[resource.name].partitions), config)
        return facts

    @_translated()
    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str]) -> None:
        wanted = NewTopic(topic, partitions, replication, config=dict(config))
        error = self._admin.create_topics([wanted], request_timeout=self._timeout)[topic].exception()
        if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest())

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.latest())

    @_translated()
    def _offsets(self, partitions: Iterable[Partition], which: Any) -> Offsets:
        self._admin.poll(0)
        if not (asked := {TopicPartition(*partition): which for partition in partitions}):
            return {}
        level = IsolationLevel.READ_UNCOMMITTED
        answers = self._admin.list_offsets(asked, isolation_level=level, request_timeout=self._timeout)
        return {(found.topic, found.partition): answer.result().offset for found, answer in answers.items()}

    def close(self) -> None:
        """librdkafka closes a client when the last reference to it goes."""
        del self._admin


@dataclass(slots=True)
class _Record:
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class _Consumer:
    def __init__(self, consumer: Consumer, timeout: float) -> None:
        self._consumer: Any = consumer
        self._timeout = timeout
        self._starts: Offsets = {}
        self.ownership: Ownership | None = None

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])  # until `read_from`
        self.ownership = Ownership(frozenset((p.topic, p.partition) for p in partitions), self.membership())

    def _taken(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.ownership = None

    def join(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._taken, on_lost=self._taken)

    @_translated()
    def read_from(self, offsets: Offsets) -> None:
        self._starts = offsets
        self._consumer.assign(_as_list(offsets))

    @_translated()
    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        # `consume` waits to fill its count, so wait for one record and then take what else has come.
        first = self._consumer.poll(timeout)
        if first is None:
            return []
        messages = [first, *self._consumer.consume(min(most - 1, 1_000_000), 0)] if most > 1 else [first]
        for message in messages:
            if message.error():
                raise KafkaException(message.error())
        return [_Record(m.topic(), m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value()) for m in messages]

    @_translated()
    def positions(self) -> Offsets:
        return self._starts | _as_offsets(self._consumer.position(_as_list(self._starts)))

    @_translated()
    def committed(self, partitions: Collection[Partition]) -> Offsets:
        self._consumer.poll(0)  # fetches an OAUTHBEARER token; nothing is assigned yet
        asked = [TopicPartition(*partition) for partition in partitions]
        return _as_offsets(self._consumer.committed(asked, self._timeout))

    def membership(self) -> object:
        return self._consumer.consumer_group_metadata()

    def close(self) -> None:
        with suppress(Exception):
            within(1.5, "closing", self._consumer.close)


class _Producer:
    def __init__(self, producer: Producer, timeout: float) -> None:
        self._producer, self._timeout = producer, timeout

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @_translated()
    def write(self, writes: Writes) -> Offsets:
        # librdkafka refuses to commit after any failed delivery, so only each partition's last needs a report.
        reports: list[tuple[Any, Any]] = []
        produce = self._producer.produce
        for (topic, partition), records in writes.items():
            for key, value in records[:-1]:
                produce(topic, value, key, partition)
            for key, value in records[-1:]:
                produce(topic, value, key, partition, on_delivery=lambda *report: reports.append(report))
        if self._producer.flush(self._timeout):
            raise BrokerTrouble("Kafka did not acknowledge a batch in time.")
        for error, _ in reports:
            if error:
                raise KafkaException(error)
        return {(message.topic(), message.partition()): message.offset() for _, message in reports}

    @_translated()
    def write_offsets(self, offsets: Offsets, membership: object) -> None:
        self._producer.send_offsets_to_transaction(_as_list(offsets), membership, self._timeout)

    @_translated()
    def commit(self) -> None:
        self._producer.commit_transaction(self._timeout)

    @_translated()
    def abort(self) -> None:
        self._producer.abort_transaction(self._timeout)

    def close(self) -> None:
        with suppress(KafkaException, SystemError):
            self._producer.purge(in_flight=False, blocking=False)
