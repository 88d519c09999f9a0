"""Follows the units, as a user's own program would."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import msgspec

from dfutag.schemas.settings import Settings
from dfutag.schemas.units import Unit, decode_unit
from dfutag.stream.clients.choice import client_for, connect
from dfutag.stream.clients.protocols import Record
from dfutag.stream.dead_letters import Complain
from dfutag.stream.reading import read_between
from dfutag.stream.topics import open_topic


def follow_units(
    settings: Settings, from_beginning: bool, stop_at_end: bool, complain: Complain
) -> Generator[list[tuple[bytes, Unit]], None, None]:
    """Committed units as they come, each as published and decoded. Yields an empty list while there are none."""
    client = client_for(settings)
    with closing(connect(client, settings)) as admin, closing(client.reader(settings.group_id)) as reader:
        partitions = open_topic(admin, settings, "units").all_partitions()
        starts = admin.first_offsets(partitions) if from_beginning else admin.end_offsets(partitions)
        if stop_at_end:
            for records in read_between(reader, starts, admin.end_offsets(partitions), 3 * settings.broker_timeout):
                yield list(_units_in(records, complain))
            return
        reader.read_from(starts)
        while True:
            records = reader.poll(0.5, 10_000)
            if not records:
                admin.end_offsets(partitions)  # a reader alone would wait in silence for a dead broker
            yield list(_units_in(records, complain))


def _units_in(records: Sequence[Record], complain: Complain) -> Iterator[tuple[bytes, Unit]]:
    for record in records:
        try:
            unit = decode_unit(value := record.value or b"")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            complain(f"{record.topic}[{record.partition}] offset {record.offset} is not a unit, and is passed over.")
        else:
            yield value, unit
