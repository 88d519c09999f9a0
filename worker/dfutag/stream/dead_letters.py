"""Writes, lists and replays dead letters."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.errors import DfutagError, Reason, Rejected
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Admin, Client, Partition, Record, client_for
from dfutag.stream.reading import read_between
from dfutag.stream.topics import Topic, batch_bytes, connect, open_topic
from dfutag.stream.transaction import commit

_ENVELOPE_BYTES = 6_000
_LONGEST_DETAIL = 600


def dead_letter(record: Record, rejected: Rejected, topic: Topic) -> bytes:
    """Always fits the topic: of a record that is too large, a prefix is kept."""
    room = (topic.largest_record - _ENVELOPE_BYTES) * 3 // 4  # base64
    key = record.key and record.key[: room // 2]
    value = record.value and record.value[: room - len(key or b"")]
    letter = DeadLetter(
        reason=rejected.reason,
        detail=rejected.detail[:_LONGEST_DETAIL],
        rejected_at=datetime.now(UTC),
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=key,
        value=value,
        size=len(record.value or b""),
        truncated=(key, value) != (record.key, record.value),
    )
    return letter.model_dump_json().encode()


def _parse(record: Record) -> DeadLetter:
    try:
        return DeadLetter.model_validate_json(record.value or b"")
    except ValidationError:
        raise DfutagError(f"{record.topic}[{record.partition}] offset {record.offset} is not a dead letter.") from None


def list_dead_letters(settings: Settings) -> Iterator[DeadLetter]:
    client = client_for(settings)
    with closing(connect(client, settings)) as admin, closing(client.consumer(settings.group_id)) as reader:
        partitions = open_topic(admin, settings, "dead_letters").all_partitions()
        stretch = admin.first_offsets(partitions), admin.end_offsets(partitions)
        for records in read_between(reader, *stretch, 3 * settings.broker_timeout):
            yield from map(_parse, records)


class Replayed(NamedTuple):
    sent: int
    lost: list[DeadLetter]  # truncated, and gone from their origin too


def replay_dead_letters(settings: Settings, reasons: Collection[Reason]) -> Replayed:
    """Send each dead letter back to where it came from, once: a bookmark for each reason moves in the same commit."""
    client, timeout, sent, lost = client_for(settings), settings.broker_timeout, 0, []
    with ExitStack() as stack:
        admin = stack.enter_context(closing(connect(client, settings)))
        partitions = open_topic(admin, settings, "dead_letters").all_partitions()
        inputs = open_topic(admin, settings, "inbox"), open_topic(admin, settings, "events")
        producer = stack.enter_context(closing(client.producer(f"{settings.group_id}-replay", batch_bytes(*inputs))))
        # Fixed now, so that a record that is rejected again waits for the next replay.
        firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
        for reason in reasons:
            reader = stack.enter_context(closing(client.consumer(f"{settings.group_id}-replay-{reason}")))
            marks = reader.committed(partitions)
            starts = {partition: max(first, marks.get(partition, 0)) for partition, first in firsts.items()}
            for records in filter(None, read_between(reader, starts, ends, 3 * timeout)):
                writes: defaultdict[Partition, list[tuple[bytes | None, bytes | None]]] = defaultdict(list)
                for letter in (letter for letter in map(_parse, records) if letter.reason == reason):
                    original = _at_origin(letter, client, admin, settings) if letter.truncated else letter
                    if original is None:
                        lost.append(letter)
                    else:
                        writes[letter.topic, letter.partition].append((original.key, original.value))
                bookmarks = {(record.topic, record.partition): record.offset + 1 for record in records}
                commit(producer, timeout, writes, bookmarks, reader.membership())
                sent += sum(map(len, writes.values()))
    return Replayed(sent, lost)


def _at_origin(letter: DeadLetter, client: Client, admin: Admin, settings: Settings) -> Record | None:
    origin = letter.topic, letter.partition
    if not admin.first_offsets([origin])[origin] <= letter.offset < admin.end_offsets([origin])[origin]:
        return None
    with closing(client.consumer(settings.group_id)) as reader:
        found = read_between(reader, {origin: letter.offset}, {origin: letter.offset + 1}, settings.broker_timeout)
        return next((record for records in found for record in records), None)
