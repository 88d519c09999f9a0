"""Reads a stretch of committed records outside any group."""

import time
from collections.abc import Iterator, Sequence

from dfutag.stream.clients.protocols import BrokerTrouble, Offsets, Reader, Record

_POLL_SECONDS = 0.05
_POLL_RECORDS = 10_000


def read_between(reader: Reader, starts: Offsets, ends: Offsets, patience: float) -> Iterator[Sequence[Record]]:
    """Yield records, and often none, until every partition is read to its end.

    The end is judged by the reader's position and never by a record's offset: the last offsets may be transaction
    markers, aborted records or compacted away. An open transaction holds the position back until it is settled.
    """
    positions = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if positions:
        reader.read_from(positions)
    moved_at = time.monotonic()
    while behind := [partition for partition, position in positions.items() if position < ends[partition]]:
        if time.monotonic() - moved_at > patience:
            topic, number = behind[0]
            raise BrokerTrouble(
                f"Reading {topic}[{number}] has stood at offset {positions[behind[0]]} of {ends[behind[0]]} for "
                f"{patience:g} s: a broker is down, or a transaction is still open."
            )
        records = reader.poll(_POLL_SECONDS, _POLL_RECORDS)
        now = positions | reader.positions()
        yield [record for record in records if record.offset < ends[record.topic, record.partition]]
        if now != positions:
            positions, moved_at = now, time.monotonic()
