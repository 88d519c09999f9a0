"""Topics, offsets and groups, through confluent-kafka."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec

from dfutag.stream.clients.confluent_errors import translated
from dfutag.stream.clients.protocols import BrokerTrouble, Offsets, Partition, TopicFacts, TopicRefused

_REFUSALS = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REQUEST,
    KafkaError.TOPIC_EXCEPTION,
)


class ConfluentAdmin:
    def __init__(self, admin: AdminClient, timeout: float) -> None:
        self._admin, self._timeout = admin, timeout

    @translated()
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

    @translated()
    def identify(self, topics: Sequence[str]) -> dict[str, str]:
        self._admin.poll(0)
        ids = {}
        answers = self._admin.describe_topics(TopicCollection(list(topics)), request_timeout=self._timeout)
        for name, answer in answers.items():
            error = answer.exception()
            if not error or error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                found = answer.result().topic_id
                bits = struct.pack(">qq", found.get_most_significant_bits(), found.get_least_significant_bits())
                ids[name] = bits.hex() if any(bits) else ""
        return ids

    @translated()
    def create(self, topic: str, partitions: int, replication: int, config: Mapping[str, str], trial: bool) -> None:
        wanted = NewTopic(topic, partitions, replication, config=dict(config))
        answers = self._admin.create_topics([wanted], request_timeout=self._timeout, validate_only=trial)
        error = answers[topic].exception()
        if error and error.args[0].code() in _REFUSALS:
            raise TopicRefused(error.args[0].str())
        if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error

    @translated()
    def delete_group(self, group: str) -> None:
        self._admin.delete_consumer_groups([group], request_timeout=self._timeout)[group].exception()

    def first_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED)

    def end_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED)

    def stable_offsets(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)

    @translated()
    def _offsets(self, partitions: Iterable[Partition], which: Any, level: IsolationLevel) -> Offsets:
        self._admin.poll(0)
        if not (asked := {TopicPartition(*partition): which for partition in partitions}):
            return {}
        answers = self._admin.list_offsets(asked, isolation_level=level, request_timeout=self._timeout)
        offsets = {(found.topic, found.partition): answer.result().offset for found, answer in answers.items()}
        # When a leader does not answer, librdkafka reports no error, and the offset is negative.
        if min(offsets.values()) < 0:
            raise BrokerTrouble(f"No answer from a partition's leader in {self._timeout:g} s while listing offsets.")
        return offsets

    def close(self) -> None:
        """librdkafka closes a client when the last reference to it goes."""
        del self._admin
