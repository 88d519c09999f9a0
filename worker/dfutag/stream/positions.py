"""Where reading carries on. The changelog decides; the group's offsets are a copy for tools that measure lag."""

import logging
from collections.abc import Mapping

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.positions import Position, encode_position, position_key
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Marks, Offsets, Partition
from dfutag.stream.marks import is_copy
from dfutag.stream.store import Store
from dfutag.stream.topics import LostState, Topic, Topics

log = logging.getLogger(__name__)

WORKER = "worker"


def home_of(partition: Partition, changelog: Topic) -> int:
    """The partition of the changelog that holds an input's position. The inbox may have more partitions than it."""
    return partition[1] % changelog.partitions


def position_entry(group: str, reader: str, topic: Topic, number: int, offset: int) -> tuple[bytes, bytes]:
    """Its key and value in the changelog."""
    position = Position(1, group, reader, topic.name, topic.id, number, offset)
    return position_key(reader, topic.name, number), encode_position(position)


def offset_in(position: Position | None, topic: Topic) -> int | None:
    """None if the position is that of an earlier topic with the same name."""
    if position and position.topic_id and topic.id and position.topic_id != topic.id:
        where = {"topic": topic.name, "partition": position.partition}
        log.warning("The topic was deleted and created again", extra=where)
        return None
    return position.offset if position else None


def starting_points(
    stores: Mapping[int, Store], marks: Marks, firsts: Offsets, ends: Offsets, topics: Topics, settings: Settings
) -> Offsets:
    """For each input of `firsts`: its stored position, else the group's offset, else its first.

    A result may be below the first offset, if retention has passed it. Raises if the changelog has lost records.
    """
    starts = {}
    for partition, first in firsts.items():
        (name, number), mark = partition, marks.get(partition)
        position, topic = stores[home_of(partition, topics.changelog)].position(WORKER, *partition), topics.inputs[name]
        stored, where = offset_in(position, topic), {"topic": name, "partition": number}
        if position:
            _check_own_topics(position, topics, settings)
        if mark and is_copy(mark) and (position is None or position.offset < mark.offset):
            if not settings.accept_lost_state:
                raise LostState(settings, "has been emptied or cut short")
            log.warning("The changelog is lost; carrying on from the group's offset", extra=where)
            stored = None
        elif mark and stored is not None and mark.offset != stored:
            log.warning("The group's offset was moved; carrying on from the changelog's", extra=where)

        start = stored if stored is not None else mark.offset if mark else first
        if start > ends[partition]:
            log.warning("The topic has lost records that were already read", extra=where)
            # Without topic ids, this is also the only sign of a topic that was created again.
            start = ends[partition] if topic.id else first
        starts[partition] = start
    return starts


def _check_own_topics(position: Position, topics: Topics, settings: Settings) -> None:
    if position.group != settings.group_id:
        raise DfutagError(
            f"{topics.changelog.name} is the changelog of the group {position.group}. Give {settings.group_id} a "
            "changelog_topic and a routed_topic of its own."
        )
    routed = topics.routed
    if position.topic == routed.name and position.topic_id not in ("", routed.id) and not settings.accept_lost_state:
        raise DfutagError(
            f"{routed.name} has been deleted, and with it any inbox records that were routed but not yet tagged. Run "
            "once with --accept-lost-state to carry on without them, or tag everything again with a new --group."
        )
