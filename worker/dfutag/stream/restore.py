"""Brings stores up to date with their changelog."""

import time
from collections.abc import Collection, Iterator

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.state import decode_state
from dfutag.stream.clients.protocols import Admin, Consumer
from dfutag.stream.reading import read_between
from dfutag.stream.store import Store

# Kafka keeps tombstones for a day by default. A store left for longer could miss one.
_REUSABLE_SECONDS = 600


def restore(
    stores: dict[int, Store], owned: Collection[int], changelog: str, admin: Admin, reader: Consumer, patience: float
) -> Iterator[None]:
    """Leave `stores` holding exactly the owned partitions, up to date. Yields often, and may be abandoned at any yield.

    A store kept from before reads only what it has missed, so a rebalance costs little for partitions that stay.
    """
    partitions = [(changelog, number) for number in owned]
    firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
    for number, store in list(stores.items()):
        stale = time.monotonic() - store.current_at > _REUSABLE_SECONDS
        if number not in owned or stale or not firsts[changelog, number] <= store.position <= ends[changelog, number]:
            del stores[number]
    for number in owned:
        if number not in stores:
            stores[number] = Store()
            stores[number].position = firsts[changelog, number]

    starts = {(changelog, number): stores[number].position for number in owned}
    for records in read_between(reader, starts, ends, patience):
        for record in records:
            store, key, value = stores[record.partition], record.key or b"", record.value
            if value is None:
                store.delete(key)
            else:
                try:
                    store.put(key, value, decode_state(value).type, record.timestamp / 1000)
                except DfutagError as error:
                    raise DfutagError(
                        f"{changelog}[{record.partition}] offset {record.offset} is {error}. "
                        "Run the release that wrote it, or start afresh with a new --group."
                    ) from None
            store.position = record.offset + 1
        yield
    for number in owned:
        stores[number].position = ends[changelog, number]
