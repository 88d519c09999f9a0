"""Publishes events, keyed by thread. A run that was interrupted carries on where it stopped.

Its progress is committed with each batch, as the offset of a consumer group that is named after the input.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from dfutag.mail.threads import thread_of
from dfutag.schemas.errors import DfutagError, Rejected
from dfutag.schemas.events import Event, encode_event
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.choice import connect
from dfutag.stream.clients.protocols import (
    AccessRefused,
    BrokerTrouble,
    Client,
    Mark,
    Partition,
    Producer,
    Write,
    Writes,
)
from dfutag.stream.pace import Pace
from dfutag.stream.partitioner import partition_of
from dfutag.stream.send_progress import Progress
from dfutag.stream.topics import Topic, batch_bytes, check_fits, open_topic
from dfutag.stream.transaction import commit, rehearse

Origin = TypeVar("Origin")
_Keyed = tuple[bytes, bytes]

_OPENING_EVENTS = 64


@dataclass(frozen=True)
class Source:
    name: str  # the same whenever the same command is run
    is_pipe: bool = False
    from_the_start: bool = False  # whatever an earlier run has sent


@dataclass(frozen=True)
class Sent:
    now: int
    before: int  # by the interrupted run that this one took up


def send_events(
    settings: Settings,
    client: Client,
    source: Source,
    batches: Iterable[tuple[Sequence[Origin], Sequence[Event]]],
    reject: Callable[[Origin, Rejected], None],
    warn: Callable[[str], None],
) -> Sent:
    with ExitStack() as opened:
        admin = opened.enter_context(closing(connect(client, settings)))
        topic = open_topic(admin, settings, "events")
        keyed = filter(None, (list(_keyed(*batch, topic, reject)) for batch in batches))
        if (first := next(keyed, None)) is None:
            return Sent(0, 0)
        identity = f"{topic.name} {topic.id} {source.name} ".encode(errors="backslashreplace") + first[0][1]
        name = f"{settings.group_id}-send-{xxh3_64_hexdigest(identity)}"
        sender = _Sender(client, name, topic, settings.broker_timeout, warn, opened)

        progress, rest = Progress(), chain([first], keyed)
        if sender.mark and sender.mark.offset and not source.from_the_start:
            progress, rest = _past(sender.mark, rest, source)
        before = progress.count
        for batch in rest:
            sender.send(batch, progress)
        if sender.finish():
            with suppress(BrokerTrouble):  # Kafka would delete it in a week
                admin.delete_group(name)
        return Sent(progress.count - before, before)


def _keyed(
    origins: Sequence[Origin], events: Sequence[Event], topic: Topic, reject: Callable[[Origin, Rejected], None]
) -> Iterator[_Keyed]:
    for origin, event in zip(origins, events, strict=True):
        key, value = thread_of(event).encode(), encode_event(event)
        try:
            check_fits(len(key) + len(value), "the event", topic)
        except Rejected as rejected:
            reject(origin, rejected)
        else:
            yield key, value


def _past(mark: Mark, batches: Iterator[list[_Keyed]], source: Source) -> tuple[Progress, "chain[list[_Keyed]]"]:
    """Pass over what an earlier run sent, and return the rest."""
    progress, opening = Progress(), []
    for batch in batches:
        if progress.count < _OPENING_EVENTS:
            opening.append(batch)
        for taken, (_, value) in enumerate(batch, start=1):
            progress.add(value)
            if not progress.could_lead_to(mark):
                break
            if progress.count == mark.offset:
                return progress, chain([batch[taken:]], batches)
        if not progress.could_lead_to(mark):
            break
    # Pipes have no names, and two feeds may well open with the same greeting.
    if source.is_pipe and progress.count <= _OPENING_EVENTS:
        return Progress(), chain(opening, batches)
    raise DfutagError(
        f"An interrupted run sent the first {mark.offset:,} events of this input, but they have changed since, so it "
        "cannot be resumed. Send only the events after those, or send them all with --from-the-start."
    )


class _Sender:
    def __init__(
        self, client: Client, name: str, topic: Topic, timeout: float, warn: Callable[[str], None], opened: ExitStack
    ) -> None:
        self._topic, self._timeout, self._warn, self._pace = topic, timeout, warn, Pace(timeout)

        def open_producer() -> Producer:
            return opened.enter_context(closing(client.producer(name, batch_bytes(topic), timeout)))

        # The producer first: opening it settles whatever an interrupted run left in flight.
        self._producer = open_producer()
        self._group = opened.enter_context(closing(client.reader(name)))
        self._partition = topic.name, 0
        self.mark: Mark | None = None  # stays None if progress cannot be kept
        try:
            # Reading an offset takes fewer rights than committing one.
            rehearse(self._producer, timeout, {self._partition: Mark(0)}, self._group.membership())
            self.mark = self._group.committed([self._partition]).get(self._partition, Mark(0))
        except AccessRefused as refusal:
            warn(f"If this run is interrupted, it cannot be resumed. {refusal}")
            self._producer = open_producer()

    def send(self, events: Sequence[_Keyed], progress: Progress) -> None:
        writes: defaultdict[Partition, list[Write]] = defaultdict(list)
        size, done = 0, progress.count
        for number, (key, value) in enumerate(events, start=1):
            writes[self._topic.name, partition_of(key, self._topic.partitions)].append((key, value, ()))
            progress.add(value)
            size += len(value)
            if size < self._pace.most_bytes and number < len(events):
                continue
            started = time.monotonic()
            try:
                self._commit(writes, progress.mark())
            except DfutagError as error:
                way_out = " Run the same command again to resume." if self.mark else ""
                raise DfutagError(
                    f"Stopped after {done:,} events, writing to {self._topic.name}: {error}{way_out}"
                ) from None
            self._pace.committed(size, time.monotonic() - started)
            writes, size, done = defaultdict(list), 0, progress.count

    def finish(self) -> bool:
        """Forget the progress, so that the same input can be sent again on purpose. Return whether there was any."""
        try:
            if self.mark:
                self._commit({}, Mark(0))
        except BrokerTrouble as trouble:
            # Not an error, which would invite a second run.
            self._warn(f"Everything was sent, but the next run with this input may take it as sent already. {trouble}")
        return self.mark is not None

    def _commit(self, writes: Writes, mark: Mark) -> None:
        marks = {self._partition: mark} if self.mark else None
        commit(self._producer, self._timeout, writes, marks, self._group.membership())
