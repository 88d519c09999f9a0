"""The two ends of the stream, as a user's own programs would work them: send events, and follow units."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from uuid import uuid4

from dfutag.mail.threads import thread_of
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import Event, encode_event
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Partition, client_for, partition_of
from dfutag.stream.reading import read_between
from dfutag.stream.topics import batch_bytes, connect, open_topic
from dfutag.stream.transaction import commit


def send_events(settings: Settings, batches: Iterable[Sequence[Event]]) -> int:
    """Publish each batch in a transaction, keyed by thread. Return how many events were sent."""
    client, sent = client_for(settings), 0
    with closing(connect(client, settings)) as admin:
        topic = open_topic(admin, settings, "events")
    with closing(client.producer(f"{settings.group_id}-send-{uuid4().hex}", batch_bytes(topic))) as producer:
        for events in batches:
            writes: defaultdict[Partition, list[tuple[bytes, bytes]]] = defaultdict(list)
            for event in events:
                key = thread_of(event).encode()
                writes[topic.name, partition_of(key, topic.partitions)].append((key, encode_event(event)))
            try:
                commit(producer, settings.broker_timeout, writes)
            except DfutagError as error:
                raise DfutagError(f"Stopped after {sent:,} events, writing to {topic.name}: {error}") from None
            sent += len(events)
    return sent


def follow_units(settings: Settings, from_beginning: bool, stop_at_end: bool) -> Generator[list[bytes], None, None]:
    """Committed units as they come. Yields an empty list while there are none."""
    client = client_for(settings)
    with closing(connect(client, settings)) as admin, closing(client.consumer(settings.group_id)) as reader:
        partitions = open_topic(admin, settings, "units").all_partitions()
        starts = admin.first_offsets(partitions) if from_beginning else admin.end_offsets(partitions)
        if stop_at_end:
            for records in read_between(reader, starts, admin.end_offsets(partitions), 3 * settings.broker_timeout):
                yield [record.value for record in records if record.value]
            return
        reader.read_from(starts)
        while True:
            records = reader.poll(0.5, 10_000)
            if not records:
                admin.end_offsets(partitions)  # a consumer alone would wait in silence for a dead broker
            yield [record.value for record in records if record.value]
