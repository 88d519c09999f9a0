"""The six topics: their names, and what is checked of them before any work is done."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import get_args

from dfutag.schemas.errors import DfutagError, Reason, Rejected
from dfutag.schemas.limits import MAX_RECORD_BYTES
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import LARGEST_BATCH, LARGEST_RECORD, Admin, BrokerTrouble, Client, Partition
from dfutag.stream.marks import is_copy
from dfutag.stream.provisioning import Role, await_topics, create_topic

log = logging.getLogger(__name__)

_ROLES: tuple[Role, ...] = get_args(Role)
_GROUPS_OWN: tuple[Role, ...] = ("changelog", "routed")
_FRAMING_BYTES = 128  # of a batch that holds one record
_SMALLEST_LIMIT = 16 * 2**10  # holds the largest thread state under the longest key
_IF_TOO_LARGE: dict[Role, str] = {
    "inbox": "Kafka refuses it to its producer",
    "events": "Kafka refuses it to its producer",
    "routed": "it becomes a dead letter, unless attachments make up the excess",
    "dead_letters": "only its start is kept, and a replay needs the original",
}


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    partitions: int
    config: Mapping[str, str]
    largest_record: int  # key, value and headers together

    def all_partitions(self) -> list[Partition]:
        return [(self.name, number) for number in range(self.partitions)]


@dataclass(frozen=True)
class Topics:
    inbox: Topic
    events: Topic
    units: Topic
    dead_letters: Topic
    changelog: Topic
    routed: Topic

    @property
    def inputs(self) -> dict[str, Topic]:
        return {topic.name: topic for topic in (self.inbox, self.events, self.routed)}


class LostState(DfutagError):
    def __init__(self, settings: Settings, what_became_of_it: str, has_offsets: bool = True) -> None:
        accept = "run once with --accept-lost-state, to carry on from the group's offsets with every thread afresh; or "
        super().__init__(
            f"The group {settings.group_id} has read input before, but its changelog "
            f"{topic_name(settings, 'changelog')} {what_became_of_it}, so threads would lose their history. Restore "
            f"the topic; or {accept if has_offsets else ''}tag everything again with a new --group and units topic."
        )


def batch_bytes(*written: Topic) -> int:
    """Kafka's size limit applies to a whole batch."""
    return min(LARGEST_BATCH, *(topic.largest_record for topic in written))


def check_fits(size: int, what: str, topic: Topic) -> None:
    """A record that the broker refuses would abort its batch for ever."""
    if size > topic.largest_record:
        detail = f"{what} has {size:,} bytes, over the limit of {topic.name}; raise its max.message.bytes"
        raise Rejected(Reason.OVER_LIMIT, detail)


def topic_name(settings: Settings, role: Role) -> str:
    usual = f"{settings.group_id}.{role}" if role in _GROUPS_OWN else role.replace("_", "-")
    return getattr(settings, f"{role}_topic") or f"{settings.topic_prefix}.{usual}"


def find_topics(admin: Admin, settings: Settings, roles: Sequence[Role]) -> dict[Role, Topic]:
    """Those that exist."""
    names = {role: topic_name(settings, role) for role in roles}
    facts = admin.describe(list(names.values()))
    ids = admin.identify(list(facts)) if facts else {}
    topics = {}
    for role, name in names.items():
        if name in ids:
            config = facts[name].config
            # Without the right to see the settings, only the broker can tell what is too large.
            limit = min(int(config.get("max.message.bytes") or LARGEST_RECORD), LARGEST_RECORD)
            topics[role] = Topic(name, ids[name], facts[name].partitions, config, limit - _FRAMING_BYTES)
    return topics


def open_topic(admin: Admin, settings: Settings, role: Role) -> Topic:
    """One topic, created if it is missing."""
    return _ensure(admin, settings, [role], settings.partitions)[role]


def open_topics(client: Client, admin: Admin, settings: Settings) -> Topics:
    """All that a worker needs. Refuses topics that would lose records or state."""
    if len({topic_name(settings, role) for role in _ROLES}) < len(_ROLES):
        raise DfutagError("Two of the six topics have the same name. Give each its own.")
    topics = find_topics(admin, settings, _ROLES)
    _check_state_is_there(client, admin, settings, topics)
    if len(topics) < len(_ROLES):
        topics = _ensure(admin, settings, _ROLES, open_topic(admin, settings, "events").partitions)
    for role, topic in topics.items():
        _check(role, topic, topics["events"])
    return Topics(**topics)


def _check_state_is_there(client: Client, admin: Admin, settings: Settings, topics: Mapping[Role, Topic]) -> None:
    """Refuse a missing or empty changelog if the group has worked before."""

    def is_used(topic: Topic | None) -> bool:
        return bool(topic and any(admin.end_offsets(topic.all_partitions()).values()))

    inputs = [at for role in topics.keys() & {"inbox", "events"} for at in topics[role].all_partitions()]
    if not inputs or is_used(topics.get("changelog")):
        return
    with closing(client.reader(settings.group_id)) as reader:
        marks = reader.committed(inputs).values()
    if (settings.accept_lost_state and marks) or not (is_used(topics.get("routed")) or any(map(is_copy, marks))):
        return
    # Looked at again, since a worker that started with this one may just have made its first commit.
    if not is_used(changelog := find_topics(admin, settings, ["changelog"]).get("changelog")):
        raise LostState(settings, "has been emptied" if changelog else "is missing", has_offsets=bool(marks))


def _ensure(admin: Admin, settings: Settings, roles: Sequence[Role], partitions: int) -> dict[Role, Topic]:
    topics = find_topics(admin, settings, roles)
    if missing := {role: topic_name(settings, role) for role in roles if role not in topics}:
        for role, name in missing.items():
            create_topic(admin, name, role, partitions, settings.replication_factor)
        await_topics(admin, list(missing.values()), settings.broker_timeout)
        topics = find_topics(admin, settings, roles)
    if len(topics) < len(roles):
        raise BrokerTrouble(f"Kafka created {', '.join(missing.values())} but does not list them yet.")
    return topics


def _check(role: Role, topic: Topic, events: Topic) -> None:
    name, policy = topic.name, topic.config.get("cleanup.policy")
    if role in _GROUPS_OWN and topic.partitions != events.partitions:
        raise DfutagError(
            f"{events.name} has {events.partitions} partitions but its {role} topic "
            f"has {topic.partitions}, so threads would lose their history. Restore the partition count, or start "
            "afresh with a new --group."
        )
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
    if topic.largest_record < _SMALLEST_LIMIT:
        raise DfutagError(f"{name} takes only tiny records. Raise its max.message.bytes to 1 MB or more.")
    if role in _IF_TOO_LARGE and topic.largest_record < MAX_RECORD_BYTES:
        limit = {"topic": name, "bytes": topic.largest_record, "larger_mail": _IF_TOO_LARGE[role]}
        log.warning("Large mail will not fit this topic; raise its max.message.bytes if Kafka allows", extra=limit)
