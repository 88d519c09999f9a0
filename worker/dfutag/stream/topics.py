"""The five topics: their names, how they are created, and what is checked of those that exist."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.limits import MAX_RECORD_BYTES
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import (
    LARGEST_BATCH,
    LARGEST_RECORD,
    Admin,
    BrokerTrouble,
    Client,
    Partition,
    TopicFacts,
)

log = logging.getLogger(__name__)

Role = Literal["inbox", "events", "units", "dead_letters", "changelog"]

_KAFKA_DEFAULT_LIMIT = 2**20
_FRAMING_BYTES = 128  # of a batch that holds one record
_SMALLEST_LIMIT = 16 * 2**10  # holds the largest thread state under the longest key
_MONTH_MS = str(30 * 86_400_000)

_CONFIGS: dict[Role, dict[str, str]] = {
    "inbox": {"max.message.bytes": str(LARGEST_RECORD)},
    "events": {"max.message.bytes": str(MAX_RECORD_BYTES + 2**20)},
    "units": {},
    "dead_letters": {"max.message.bytes": str(LARGEST_RECORD), "retention.ms": _MONTH_MS},
    # Kafka never compacts the newest segment, so small segments keep a restore short.
    "changelog": {"cleanup.policy": "compact", "segment.bytes": str(50 * 2**20), "segment.ms": "3600000"},
}


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    largest_record: int  # key and value together

    def all_partitions(self) -> list[Partition]:
        return [(self.name, number) for number in range(self.partitions)]


@dataclass(frozen=True)
class Topics:
    inbox: Topic
    events: Topic
    units: Topic
    dead_letters: Topic
    changelog: Topic


def batch_bytes(*written: Topic) -> int:
    """Kafka's size limit applies to a whole batch."""
    return min(LARGEST_BATCH, *(topic.largest_record for topic in written))


def topic_name(settings: Settings, role: Role) -> str:
    usual = f"{settings.group_id}.changelog" if role == "changelog" else role.replace("_", "-")
    return getattr(settings, f"{role}_topic") or f"{settings.topic_prefix}.{usual}"


def connect(client: Client, settings: Settings) -> Admin:
    try:
        return client.admin()
    except BrokerTrouble:
        secured = "" if settings.security_protocol == "PLAINTEXT" else ", the certificates and the credentials"
        raise BrokerTrouble(
            f"Cannot reach Kafka at {','.join(settings.bootstrap_servers)} over {settings.security_protocol} "
            f"in {settings.broker_timeout:g} s. Check the broker, --bootstrap-servers{secured}."
        ) from None


def open_topic(admin: Admin, settings: Settings, role: Role) -> Topic:
    """One topic, created if it is missing."""
    return _topic(topic_name(settings, role), _ensure(admin, settings, [role], settings.partitions)[role])


def open_topics(admin: Admin, settings: Settings) -> Topics:
    """All that a worker needs. Refuses topics that would lose records or state."""
    names = {role: topic_name(settings, role) for role in _CONFIGS}
    if len(set(names.values())) < len(names):
        raise DfutagError("Two of the five topics have the same name. Give each its own.")
    facts = _ensure(admin, settings, ["events"], settings.partitions)
    partitions = facts["events"].partitions
    facts |= _ensure(admin, settings, ["inbox", "units", "dead_letters", "changelog"], partitions)
    topics = {role: _topic(names[role], facts[role]) for role in names}

    if facts["changelog"].partitions != partitions:
        raise DfutagError(
            f"{names['events']} has {partitions} partitions but its changelog has {facts['changelog'].partitions}, so "
            "threads would lose their history. Restore the partition count, or start afresh with a new --group."
        )
    for role, name in names.items():
        policy = facts[role].config.get("cleanup.policy")
        if policy is None:
            raise DfutagError(f"Cannot read the settings of {name} to check them. Allow DescribeConfigs on it.")
        if role == "changelog" and policy != "compact":
            raise DfutagError(
                f"{name} has cleanup.policy={policy}, so retention would delete the state of live threads. "
                "Set cleanup.policy=compact on it."
            )
        if role != "changelog" and "compact" in policy:
            raise DfutagError(
                f"{name} is compacted, so all but the last record of a thread would be lost. "
                "Set cleanup.policy=delete on it."
            )
        if topics[role].largest_record < _SMALLEST_LIMIT:
            raise DfutagError(f"{name} takes only tiny records. Raise its max.message.bytes to 1 MB or more.")
        if "max.message.bytes" in _CONFIGS[role] and topics[role].largest_record < MAX_RECORD_BYTES:
            log.warning("Large mail will not fit this topic; raise its max.message.bytes", extra={"topic": name})
    return Topics(**topics)


def _topic(name: str, facts: TopicFacts) -> Topic:
    limit = min(int(facts.config.get("max.message.bytes") or _KAFKA_DEFAULT_LIMIT), LARGEST_RECORD)
    return Topic(name, facts.partitions, limit - _FRAMING_BYTES)


def _ensure(admin: Admin, settings: Settings, roles: Sequence[Role], partitions: int) -> dict[Role, TopicFacts]:
    names = {role: topic_name(settings, role) for role in roles}
    found = admin.describe(list(names.values()))
    missing = {role: name for role, name in names.items() if name not in found}
    for role, name in missing.items():
        try:
            count = 1 if role == "dead_letters" else partitions
            admin.create(name, count, settings.replication_factor or -1, _CONFIGS[role])
        except DfutagError as error:
            raise type(error)(f"{name} is missing or hidden, and cannot be created. {error}") from None
    # Brokers learn of a new topic, and then of its settings, a moment after it is created.
    deadline = time.monotonic() + settings.broker_timeout
    while not all(name in found and found[name].config for name in missing.values()) and time.monotonic() < deadline:
        time.sleep(0.02)
        found = admin.describe(list(names.values()))
    if len(found) < len(names):
        raise BrokerTrouble(f"Kafka created {', '.join(missing.values())} but does not list them yet.")
    return {role: found[name] for role, name in names.items()}
