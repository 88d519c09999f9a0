"""One assignment of partitions, from first to last: fence the owners before, restore their state, then process."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, takewhile

from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.events import EventType
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Admin, BrokerTrouble, Client, Consumer, Offsets, Ownership, Producer, Record
from dfutag.stream.observe.metrics import Metrics
from dfutag.stream.restore import restore
from dfutag.stream.stages import Stages, Work
from dfutag.stream.store import Store
from dfutag.stream.topics import Topics, batch_bytes
from dfutag.stream.transaction import commit

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_BATCH_BYTES = 2 * 2**20  # of input, which bounds a batch's time
_CHORES_SECONDS = 1.0
_EXPIRIES_AT_ONCE = 20_000


@dataclass(frozen=True)
class Session:
    """A worker's connections, and what outlives them."""

    settings: Settings
    client: Client
    admin: Admin
    consumer: Consumer
    topics: Topics
    pipeline: Pipeline
    stores: dict[int, Store]
    metrics: Metrics


class Assignment:
    def __init__(self, session: Session, ownership: Ownership) -> None:
        self._session, self._ownership = session, ownership
        self._stages = Stages(session.pipeline, session.topics, session.stores)
        self._committed: Offsets = {}
        self._target: tuple[Offsets, float] | None = None  # the inputs' ends, and when they were there

    def steps(self) -> Iterator[bool]:
        """Work until the group takes the partitions away, yielding between steps whether state is restored."""
        consumer = self._session.consumer
        if not self._ownership.partitions:
            self._session.stores.clear()
            while self._still_owned(_POLL_SECONDS):
                yield True
            return
        with closing(self._fence()) as self._producer:
            for _ in self._restore():
                yield False
                if not self._still_owned(0):
                    return
            consumer.read_from(self._committed.copy())
            yield from self._process()

    def _still_owned(self, wait: float) -> bool:
        self._session.consumer.poll(wait, 1)  # nothing is being read yet; this lets a rebalance go on
        return self._session.consumer.ownership is self._ownership

    def _fence(self) -> Producer:
        """Abort whatever earlier owners left open, which would otherwise block readers until it timed out.

        A worker's transactional id is named after the first of its partitions. Each new owner opens the ids of all of
        its own, so between them they open every id that was in use.
        """
        session, topics = self._session, self._session.topics
        widest = max(topics.events, topics.inbox, key=lambda topic: topic.partitions).name
        numbers = sorted(number for topic, number in self._ownership.partitions if topic == widest)
        counts = {topic.name: topic.partitions for topic in (topics.events, topics.inbox)}
        if not numbers or any(number >= counts[topic] for topic, number in self._ownership.partitions):
            raise BrokerTrouble("A topic has gained partitions.")  # the next session checks them
        size = batch_bytes(topics.events, topics.units, topics.dead_letters, topics.changelog)

        def open_producer(number: int) -> Producer:
            return session.client.producer(f"{session.settings.group_id}-{number}", size)

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda number: open_producer(number).close(), numbers[1:]))
        return open_producer(numbers[0])

    def _restore(self) -> Iterator[None]:
        session, partitions, started = self._session, self._ownership.partitions, time.monotonic()
        owned = [number for topic, number in partitions if topic == session.topics.events.name]
        with closing(session.client.consumer(session.settings.group_id)) as reader:
            # Offsets first: the broker withholds them until every transaction that could still commit has ended.
            committed = reader.committed(partitions)
            changelog, patience = session.topics.changelog.name, 3 * session.settings.broker_timeout
            yield from restore(session.stores, owned, changelog, session.admin, reader, patience)

        for (topic, number), first in session.admin.first_offsets(partitions).items():
            offset, where = committed.get((topic, number)), {"topic": topic, "partition": number}
            if offset is not None and offset < first:
                log.warning("Retention deleted input before it was read", extra=where | {"offsets": first - offset})
                session.metrics.expired_input.inc(first - offset)
            elif offset is None and topic == session.topics.events.name and session.stores[number]:
                log.warning("The group's offset has expired; reading from the earliest record", extra=where)
            self._committed[topic, number] = max(first, offset or 0)
        threads = sum(map(len, session.stores.values()))
        took = round(time.monotonic() - started, 3)
        log.info("Restored", extra={"partitions": sorted(owned), "threads": threads, "seconds": took})

    def _process(self) -> Iterator[bool]:
        consumer, most = self._session.consumer, self._session.settings.batch_records
        chores_due = 0.0
        while True:
            if time.monotonic() >= chores_due:
                more_to_do = self._do_chores()
                chores_due = time.monotonic() + (0 if more_to_do else _CHORES_SECONDS)
            yield True
            records = consumer.poll(_POLL_SECONDS if chores_due > time.monotonic() else 0, most)
            if consumer.ownership is not self._ownership:
                return
            while records:
                records = records[self._process_some(records) :]
                yield True

    def _process_some(self, records: Sequence[Record]) -> int:
        started = time.perf_counter()
        sizes = accumulate(len(record.value or b"") for record in records)
        count, work = self._stages.prepare(records[: max(1, len(list(takewhile(_BATCH_BYTES.__ge__, sizes))))])
        done = records[:count]
        self._commit(work, {(record.topic, record.partition): record.offset + 1 for record in done})
        self._session.metrics.count(work, done, time.perf_counter() - started)
        for record, reason in work.rejects[:10]:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("Dead letter", extra=where | {"reason": reason})
        return count

    def _commit(self, work: Work, offsets: Offsets) -> None:
        """Commit, and only then let memory follow."""
        session = self._session
        try:
            timeout = session.settings.broker_timeout
            written = commit(self._producer, timeout, work.writes, offsets, self._ownership.membership)
        except BrokerTrouble:
            session.metrics.transactions.labels("failed").inc()
            raise
        session.metrics.transactions.labels("committed").inc()
        self._committed |= offsets
        now = time.time()
        for store, key, state, event_type in work.states:
            if state is None:
                store.delete(key)
            else:
                store.put(key, state, event_type, now)
        for (topic, number), offset in written.items():
            if topic == session.topics.changelog.name:
                session.stores[number].position = offset

    def _do_chores(self) -> bool:
        """Measure lag, commit past transaction markers, and free idle threads. Return whether more are idle.

        Runs only when every record polled is committed. Asking for the ends also shows that the brokers are there.
        """
        session, asked_at = self._session, time.time()
        ends = session.admin.end_offsets(self._ownership.partitions)
        positions = self._committed | session.consumer.positions()
        session.metrics.set_lag({partition: max(end - positions[partition], 0) for partition, end in ends.items()})
        for store in session.stores.values():
            store.current_at = time.monotonic()

        # Under load the worker is never at the very end, but it can have read all that was there at an earlier time.
        work, (targets, caught_up_to) = Work(), self._target or (ends, asked_at)
        if all(positions[partition] >= target for partition, target in targets.items()):
            work, self._target = self._expiries(caught_up_to), (ends, asked_at)
        self._target = self._target or (ends, asked_at)
        if work.states or positions != self._committed:
            self._commit(work, positions)
            session.metrics.expired_threads.inc(len(work.states))
        return len(work.states) >= _EXPIRIES_AT_ONCE

    def _expiries(self, now: float) -> Work:
        settings, work = self._session.settings, Work()
        cutoffs: dict[EventType, float] = {
            "email": now - settings.email_idle_seconds,
            "turn": now - settings.turn_idle_seconds,
        }
        for number, store in self._session.stores.items():
            for key in store.idle(cutoffs, max(_EXPIRIES_AT_ONCE - len(work.states), 0)):
                work.writes[self._session.topics.changelog.name, number].append((key, None))
                work.states.append((store, key, None, "turn"))
        return work
