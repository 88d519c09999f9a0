"""Writes and reads dead letters."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime

from pydantic import ValidationError
from pydantic_core import to_json

from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.errors import Rejected
from dfutag.schemas.limits import MAX_RECORD_BYTES
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.choice import client_for, connect
from dfutag.stream.clients.protocols import PREFIX_BYTES, Oversized, Record, size_of
from dfutag.stream.reading import read_between
from dfutag.stream.topics import Topics, open_topic

Complain = Callable[[str], None]
"""Is told of each record that had to be passed over."""

_ENVELOPE_BYTES = 6_000
_SHORT_LETTER_BYTES = 2 * 2**20
_LONGEST_DETAIL = 600
_MOST_BYTES_IN_JSON = 6  # for one of a header's name, if it has to be escaped


def dead_letter(record: Record, rejected: Rejected, group: str, topics: Topics, is_short: bool) -> bytes:
    """Always fits its topic: of a record that is too large, a prefix is kept."""
    topic = topics.dead_letters
    largest = min(topic.largest_record, _SHORT_LETTER_BYTES) if is_short else topic.largest_record
    room = (largest - _ENVELOPE_BYTES) * 3 // 4  # base64
    room_for_headers = _MOST_BYTES_IN_JSON * size_of(None, None, record.headers)
    headers = record.headers if room_for_headers < room // 2 else ()
    room -= room_for_headers if headers else 0
    key, value = record.key, record.value
    if size_of(key, value, ()) > room or len(value or b"") > MAX_RECORD_BYTES:
        half = min(room // 2, PREFIX_BYTES)
        key, value = key and key[:half], value and value[:half]
    is_whole = (key, value, len(headers)) == (record.key, record.value, len(record.headers))
    letter = DeadLetter(
        reason=rejected.reason,
        detail=rejected.detail[:_LONGEST_DETAIL],
        rejected_at=datetime.now(UTC),
        group=group,
        topic=record.topic,
        topic_id=topics.inputs[record.topic].id or None,
        partition=record.partition,
        offset=record.offset,
        key=key,
        value=value,
        headers=list(headers),
        size=record.value_size if isinstance(record, Oversized) else len(record.value or b""),
        truncated=not is_whole or isinstance(record, Oversized),
    )
    return to_json(letter)


def letter_in(record: Record, complain: Complain) -> DeadLetter | None:
    try:
        return DeadLetter.model_validate_json(record.value or b"")
    except ValidationError:
        complain(f"{record.topic}[{record.partition}] offset {record.offset} is not a dead letter, and is passed over.")
        return None


def list_dead_letters(settings: Settings, complain: Complain) -> Iterator[DeadLetter]:
    client = client_for(settings)
    with closing(connect(client, settings)) as admin, closing(client.reader(settings.group_id)) as reader:
        partitions = open_topic(admin, settings, "dead_letters").all_partitions()
        stretch = admin.first_offsets(partitions), admin.end_offsets(partitions)
        for records in read_between(reader, *stretch, 3 * settings.broker_timeout):
            yield from filter(None, (letter_in(record, complain) for record in records))
