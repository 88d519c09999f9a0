"""The default client, kafka-python."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.structs import OffsetAndMetadata

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.files import decode_file
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.kafka_python_batches import send_all
from dfutag.stream.clients.options import check_client_options
from dfutag.stream.clients.protocols import (
    LARGEST_RECORD,
    MAX_POLL_INTERVAL,
    BrokerTrouble,
    Offsets,
    Ownership,
    Partition,
    Record,
    Result,
    TopicFacts,
    Writes,
    within,
)

_CLASSES = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
_CLOSE_SECONDS = 1.5


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        # A transactional error arrives wrapped, with only the name of its cause.
        if isinstance(error, errors.AuthorizationError) or "AuthorizationFailed" in str(error):
            raise DfutagError(f"Kafka refused access ({error}). docs/operations.md lists the ACLs needed.") from None
        if isinstance(error, errors.KafkaConfigurationError | errors.InvalidSessionTimeoutError):
            raise DfutagError(f"Bad setting: {error}") from None
        raise BrokerTrouble(" ".join(str(error).split())) from None


def _bounded(seconds: float, doing: str, call: Callable[[], Result]) -> Result:
    with _translated():
        return within(seconds, doing, call)


def _close(call: Callable[[], None]) -> None:
    with suppress(Exception):
        within(_CLOSE_SECONDS, "closing", call)


class _TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._path = path

    def token(self) -> str:
        return decode_file(self._path).strip()


class KafkaPython:
    def __init__(self, settings: Settings) -> None:
        check_client_options(settings.client_options)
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

    def consumer(self, group: str) -> "_Consumer":
        session_ms = int(self._settings.session_timeout * 1000)
        consumer = self._open(
            KafkaConsumer,
            group_id=group,
            enable_auto_commit=False,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            partition_assignment_strategy=(RangePartitionAssignor,),
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 20,
            max_poll_interval_ms=max(int(MAX_POLL_INTERVAL * 1000), session_ms),
            fetch_max_bytes=8 * 2**20,
            fetch_max_wait_ms=250,
            retry_backoff_ms=20,
        )
        return _Consumer(consumer, self._settings.broker_timeout)

    def producer(self, transactional_id: str, batch_bytes: int) -> "_Producer":
        timeout = self._settings.broker_timeout
        producer = self._open(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(timeout * 1000),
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
        # Asking for a topic by name could make the broker create it, with the wrong settings.
        found = {topic["name"]: topic["partitions"] for topic in self._admin.describe_topics()}
        resources = [ConfigResource("topic", name) for name in topics if found.get(name)]
        configs = self._admin.describe_configs(resources, config_filter="all").get("topic", {}) if resources else {}
        values = {name: {key: entry["value"] for key, entry in config.items()} for name, config in configs.items()}
        return {r.name: TopicFacts(len(found[r.name]), values.get(r.name, {})) for r in resources}

    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str]) -> None:
        wanted = {topic: {"num_partitions": partitions, "replication_factor": replication, "configs": config}}
        with _translated(), suppress(errors.TopicAlreadyExistsError):
            within(self._timeout, "creating a topic", lambda: self._admin.create_topics(wanted))

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.LATEST)

    def _offsets(self, partitions: Iterable[Partition], which: OffsetSpec) -> Offsets:
        asked = {TopicPartition(*partition): which for partition in partitions}
        found = _bounded(self._timeout, "listing offsets", lambda: self._admin.list_partition_offsets(asked))
        return {partition: answer.offset for partition, answer in found.items()}

    def close(self) -> None:
        _close(self._admin.close)


class _Consumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: KafkaConsumer, timeout: float) -> None:
        self._consumer, self._timeout = consumer, timeout
        self.ownership: Ownership | None = None

    # These two run on the client's I/O thread, while `poll` waits for them; nothing here may wait for a broker.
    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self.ownership = Ownership(frozenset(assigned), self.membership())

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.ownership = None

    # Lost or revoked, there is nothing to commit: memory is never ahead of the last transaction.
    on_partitions_lost = on_partitions_revoked

    def join(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), listener=self)
        # A leader that has no metadata yet assigns nothing, and the group has to rebalance again.
        _bounded(self._timeout, "joining", lambda: [self._consumer.partitions_for_topic(topic) for topic in topics])

    def read_from(self, offsets: Offsets) -> None:
        partitions = [TopicPartition(*partition) for partition in offsets]
        with _translated():
            if self.ownership is None:
                self._consumer.assign(partitions)
            for partition in partitions:
                self._consumer.seek(partition, offsets[partition])
            self._consumer.resume(*partitions)

    def poll(self, timeout: float, most: int) -> Sequence[Record]:
        with _translated():
            return list(chain.from_iterable(self._consumer.poll(timeout * 1000, most).values()))

    def positions(self) -> Offsets:
        with _translated():
            found = {partition: self._consumer.position(partition, 0) for partition in self._consumer.assignment()}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def committed(self, partitions: Collection[Partition]) -> Offsets:
        deadline, offsets = time.monotonic() + self._timeout, {}
        for partition in partitions:
            with _translated():
                left_ms = max(deadline - time.monotonic(), 0.001) * 1000
                offset = self._consumer.committed(TopicPartition(*partition), timeout_ms=left_ms)
            if offset is not None:
                offsets[partition] = offset
        return offsets

    def membership(self) -> object:
        return self._consumer.group_metadata()

    def close(self) -> None:
        _close(lambda: self._consumer.close(autocommit=False, timeout_ms=1000))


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
    def write_offsets(self, offsets: Offsets, membership: object) -> None:
        marks = {TopicPartition(*partition): OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}
        self._producer.send_offsets_to_transaction(marks, membership)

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
