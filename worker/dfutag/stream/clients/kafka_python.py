"""The default client, kafka-python."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import UUID

from kafka import (
    ConsumerRebalanceListener,
    IsolationLevel,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource, OffsetSpec
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.structs import OffsetAndMetadata

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.files import decode_file
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.kafka_python_batches import send_all
from dfutag.stream.clients.kafka_python_buffers import use_lean_buffers
from dfutag.stream.clients.kafka_python_fetches import Fetches
from dfutag.stream.clients.options import check_client_options
from dfutag.stream.clients.protocols import (
    LARGEST_RECORD,
    MAX_POLL_INTERVAL,
    AccessRefused,
    BrokerTrouble,
    Mark,
    Marks,
    OffsetGone,
    Offsets,
    Ownership,
    Partition,
    Record,
    TopicFacts,
    TopicRefused,
    Writes,
)
from dfutag.stream.clients.waiting import Result, within

_CLASSES = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
_CLOSE_SECONDS = 1.5
_REFUSALS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.InvalidPartitionsError,
    errors.InvalidRequestError,
    errors.InvalidTopicError,
)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        # A transactional error arrives wrapped, with only the name of its cause.
        if isinstance(error, errors.AuthorizationError) or "AuthorizationFailed" in str(error):
            raise AccessRefused(error) from None
        if isinstance(error, errors.OffsetOutOfRangeError | errors.LogTruncationError):
            raise OffsetGone(f"An offset is no longer in its log: {error}") from None
        if isinstance(error, errors.KafkaConfigurationError | errors.InvalidSessionTimeoutError):
            raise DfutagError(f"Bad setting: {error}") from None
        raise BrokerTrouble(" ".join(str(error).split())) from None


def _bounded(seconds: float, doing: str, call: Callable[[], Result]) -> Result:
    with _translated():
        return within(seconds, doing, call)


def _close(call: Callable[[], None]) -> None:
    with suppress(Exception):
        within(_CLOSE_SECONDS, "closing", call)


def _close_consumer(consumer: KafkaConsumer) -> None:
    _close(lambda: consumer.close(autocommit=False, timeout_ms=1000))


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._path = path

    def token(self) -> str:
        return decode_file(self._path).strip()


class KafkaPython:
    def __init__(self, settings: Settings) -> None:
        check_client_options(settings.client_options)
        use_lean_buffers()
        self._settings, self._options = settings, dict(settings.client_options)
        if unknown := [name for name in self._options if not any(name in c.DEFAULT_CONFIG for c in _CLASSES)]:
            raise DfutagError(f"kafka-python has no option {unknown[0]}. Its names are like linger_ms.")
        if provider := self._options.get("sasl_oauth_token_provider"):
            try:
                self._options["sasl_oauth_token_provider"] = resolve_name(provider)()
            except (ImportError, AttributeError, ValueError, TypeError):
                raise DfutagError("sasl_oauth_token_provider must name an importable class: module:Class.") from None

    def _open(self, kind: Any, **own: Any) -> Any:
        settings, timeout_ms = self._settings, int(self._settings.broker_timeout * 1000)
        common = {
            "bootstrap_servers": settings.bootstrap_servers,
            "client_id": "dfutag",
            "bootstrap_timeout_ms": timeout_ms,
            "request_timeout_ms": timeout_ms,
            "reconnect_backoff_max_ms": 1000,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
            "security_protocol": settings.security_protocol,
            "ssl_cafile": settings.ssl_ca_file,
            "ssl_certfile": settings.ssl_certificate_file,
            "ssl_keyfile": settings.ssl_key_file,
            "ssl_password": settings.ssl_key_password and settings.ssl_key_password.get_secret_value(),
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password and settings.sasl_password.get_secret_value(),
            "sasl_oauth_token_provider": settings.sasl_token_file and _TokenFile(settings.sasl_token_file),
        }
        config = {name: value for name, value in (common | own | self._options).items() if name in kind.DEFAULT_CONFIG}
        try:
            return _bounded(settings.broker_timeout + 1, "connecting", lambda: kind(**config))
        except (ValueError, TypeError) as error:
            raise DfutagError(f"kafka-python refused a client option ({type(error).__name__}).") from None

    def admin(self) -> "_Admin":
        return _Admin(self._open(KafkaAdminClient), self._settings.broker_timeout)

    def member(self, group: str, topics: Sequence[str]) -> "_Member":
        session_ms = int(self._settings.session_timeout * 1000)
        consumer = self._consumer(
            group,
            auto_offset_reset="earliest",
            partition_assignment_strategy=(RangePartitionAssignor,),
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 20,
            max_poll_interval_ms=max(int(MAX_POLL_INTERVAL * 1000), session_ms),
        )
        member = _Member(consumer)
        try:
            consumer.subscribe(list(topics), listener=member)
            # A leader that has no metadata yet assigns nothing, and the group has to rebalance again.
            _bounded(self._settings.broker_timeout, "joining", lambda: [*map(consumer.partitions_for_topic, topics)])
        except DfutagError:
            member.close()
            raise
        return member

    def reader(self, group: str) -> "_Reader":
        return _Reader(self._consumer(group, auto_offset_reset="earliest"), self._settings.broker_timeout)

    def input_reader(self, group: str) -> "_Reader":
        return _Reader(self._consumer(group, auto_offset_reset="none"), self._settings.broker_timeout)

    def _consumer(self, group: str, **own: Any) -> KafkaConsumer:
        return self._open(
            KafkaConsumer,
            group_id=group,
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_bytes=8 * 2**20,
            fetch_max_wait_ms=250,
            retry_backoff_ms=20,
            **own,
        )

    def producer(self, transactional_id: str, batch_bytes: int, timeout: float) -> "_Producer":
        producer = self._open(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(timeout * 1000),
            request_timeout_ms=int(timeout * 1000),
            max_block_ms=int(timeout * 1000),
            max_request_size=LARGEST_RECORD,
            batch_size=batch_bytes,
            linger_ms=100,  # every write ends in a flush
            # A transaction that follows another at once is told to retry, and this is how long it then sleeps.
            retry_backoff_ms=2,
        )
        opened = _Producer(producer)
        try:
            _bounded(timeout + 1, "opening a transactional producer", producer.init_transactions)
        except DfutagError:
            opened.close()
            raise
        return opened


class _Admin:
    def __init__(self, admin: KafkaAdminClient, timeout: float) -> None:
        self._admin, self._timeout = admin, timeout

    def describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        return _bounded(self._timeout, "describing topics", lambda: self._describe(topics))

    def _describe(self, topics: Sequence[str]) -> dict[str, TopicFacts]:
        found = {topic["name"]: topic["partitions"] for topic in self._existing(topics)}
        resources = [ConfigResource("topic", name) for name in found]
        configs = self._admin.describe_configs(resources, config_filter="all").get("topic", {}) if resources else {}
        values = {name: {key: entry["value"] for key, entry in config.items()} for name, config in configs.items()}
        return {r.name: TopicFacts(len(found[r.name]), values.get(r.name, {})) for r in resources}

    def identify(self, topics: Sequence[str]) -> dict[str, str]:
        found = _bounded(self._timeout, "describing topics", lambda: self._existing(topics))
        return {topic["name"]: UUID(str(topic["topic_id"])).hex if topic.get("topic_id") else "" for topic in found}

    def _existing(self, topics: Sequence[str]) -> list[dict[str, Any]]:
        return [topic for topic in self._admin.describe_topics(list(topics)) if topic["partitions"]]

    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str], trial: bool) -> None:
        wanted = {topic: {"num_partitions": partitions, "replication_factor": replication, "configs": config}}
        # The client's own error would quote the whole request and response.
        create = partial(self._admin.create_topics, wanted, validate_only=trial, raise_errors=False)
        [answer] = _bounded(self._timeout, "creating a topic", create)["topics"]
        error, cause = errors.for_code(answer["error_code"]), answer.get("error_message")
        if error in _REFUSALS:
            raise TopicRefused(cause or error.__name__)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            with _translated():
                raise error(cause or "")

    def delete_group(self, group: str) -> None:
        with suppress(AccessRefused):
            _bounded(self._timeout, "deleting a group", lambda: self._admin.delete_groups([group]))

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.EARLIEST, IsolationLevel.READ_UNCOMMITTED)

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.LATEST, IsolationLevel.READ_UNCOMMITTED)

    def stable_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)

    def _offsets(self, partitions: Iterable[Partition], which: OffsetSpec, level: IsolationLevel) -> Offsets:
        asked = {TopicPartition(*partition): which for partition in partitions}
        found = _bounded(self._timeout, "listing offsets", lambda: self._admin.list_partition_offsets(asked, level))
        return {partition: answer.offset for partition, answer in found.items()}

    def close(self) -> None:
        _close(self._admin.close)


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: KafkaConsumer) -> None:
        self._consumer = consumer
        self.ownership: Ownership | None = None

    # These two run on the client's I/O thread; nothing here may wait for a broker.
    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # spares asking for offsets that would never be read
        self.ownership = Ownership(frozenset(assigned), self._consumer.group_metadata())

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.ownership = None

    # Lost or revoked, there is nothing to commit: memory is never ahead of the last transaction.
    on_partitions_lost = on_partitions_revoked

    @_translated()
    def poll(self, timeout: float) -> None:
        self._consumer.poll(timeout * 1000)

    def close(self) -> None:
        _close_consumer(self._consumer)


class _Reader:
    def __init__(self, consumer: KafkaConsumer, timeout: float) -> None:
        self._consumer, self._fetches, self._timeout = consumer, Fetches(consumer), timeout

    @_translated()
    def read_from(self, offsets: Offsets) -> None:
        partitions = [TopicPartition(*partition) for partition in offsets]
        self._consumer.assign(partitions)
        for partition in partitions:
            self._consumer.seek(partition, offsets[partition])

    @_translated()
    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        return self._fetches.poll(timeout, most)

    @_translated()
    def positions(self) -> Offsets:
        found = {partition: self._consumer.position(partition, 0) for partition in self._consumer.assignment()}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    @_translated()
    def committed(self, partitions: Collection[Partition]) -> Marks:
        deadline, marks = time.monotonic() + self._timeout, {}
        for partition in partitions:
            left_ms = max(deadline - time.monotonic(), 0.001) * 1000
            if found := self._consumer.committed(TopicPartition(*partition), metadata=True, timeout_ms=left_ms):
                marks[partition] = Mark(found.offset, (found.metadata or "").removesuffix("\0"))
        return marks

    def membership(self) -> object:
        return self._consumer.group_metadata()

    def close(self) -> None:
        _close_consumer(self._consumer)


class _Producer:
    def __init__(self, producer: KafkaProducer) -> None:
        self._producer = producer

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @_translated()
    def write(self, writes: Writes) -> Offsets:
        return send_all(self._producer, writes)

    @_translated()
    def write_offsets(self, marks: Marks, membership: object) -> None:
        # confluent-kafka ends a note with a NUL, and cannot read one that lacks it.
        offsets = {
            TopicPartition(*at): OffsetAndMetadata(mark.offset, f"{mark.note}\0", -1) for at, mark in marks.items()
        }
        self._producer.send_offsets_to_transaction(offsets, membership)

    @_translated()
    def commit(self) -> None:
        self._producer.commit_transaction()

    @_translated()
    def abort(self) -> None:
        self._producer.abort_transaction()

    def close(self) -> None:
        # `close` flushes first and gives up if that fails, which would leave the sender retrying for ever.
        self._producer._sender.force_close()
        _close(lambda: self._producer.close(timeout=0))
