"""The work of a running worker: poll, prepare, commit, and the chores between."""

import logging
import time
from collections.abc import Sequence

from dfutag.schemas.state import encode_state
from dfutag.stream.assignment import Assignment
from dfutag.stream.clients.protocols import BrokerTrouble, OffsetGone, Offsets, Record
from dfutag.stream.expiry import Expiry
from dfutag.stream.feed import Feed
from dfutag.stream.heap import release_free_memory
from dfutag.stream.marks import copy_of
from dfutag.stream.observe.health import Health
from dfutag.stream.observe.metrics import Metrics
from dfutag.stream.pace import Pace
from dfutag.stream.positions import WORKER, home_of, position_entry
from dfutag.stream.stages import Stages
from dfutag.stream.transaction import commit
from dfutag.stream.turns import Turns
from dfutag.stream.work import Work

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_CHORES_SECONDS = 1.0
_TOPIC_CHECK_SECONDS = 0.2
_LETTERS_LOGGED = 10  # of one batch


class Processor:
    def __init__(self, assignment: Assignment, stages: Stages, pace: Pace, metrics: Metrics, health: Health) -> None:
        self._assignment, self._session, self._stores = assignment, assignment.session, assignment.restore.stores
        self._stages, self._pace, self._metrics, self._health = stages, pace, metrics, health
        self._expiry = Expiry(self._session.settings, self._stores)
        self._polled: Sequence[Record] = ()
        self._chores_due = self._topic_check_due = 0.0

        starts = assignment.finish_restoring()
        self._turns = Turns(served=assignment.kept_inputs)
        self._feed = Feed(assignment.reader, self._session.admin, self._session.topics, starts, self._turns)
        # Every position is stored at once, or that of a quiet partition would live only in the group's offsets.
        self._committed: Offsets = {}
        self._commit_past(self._feed.skip_deleted(starts))

    def step(self) -> None:
        """At most one batch. Between two steps nothing is in flight, so the worker can stop there."""
        self._polled = self._feed.take_turns(self._polled)
        if not self._polled:
            if time.monotonic() >= self._chores_due:
                self._do_chores()
            self._polled = self._poll()
        if self._polled:
            self._polled = self._polled[self._process(self._polled) :]

    def _poll(self) -> Sequence[Record]:
        wait = _POLL_SECONDS if self._chores_due > time.monotonic() else 0
        try:
            records = self._feed.poll(wait, self._session.settings.batch_records)
        except OffsetGone:
            self._session.check_topics()
            if not (deleted := self._feed.skip_deleted(self._committed)):
                raise
            self._commit_past(deleted)
            return ()
        if records and time.monotonic() >= self._topic_check_due:
            self._session.check_topics()
            self._topic_check_due = time.monotonic() + _TOPIC_CHECK_SECONDS
        return records

    def _commit_past(self, deleted: int) -> None:
        self._commit(Work(offsets=self._moved(self._feed.positions())))
        self._metrics.expired_input.inc(deleted)

    def _moved(self, positions: Offsets) -> Offsets:
        return {
            partition: offset for partition, offset in positions.items() if offset != self._committed.get(partition)
        }

    def _process(self, records: Sequence[Record]) -> int:
        """Commit the first so many, and return how many."""
        started = time.perf_counter()
        work = self._stages.prepare(records)
        self._commit(work)
        self._health.progressed()
        self._metrics.count(work.tally, took := time.perf_counter() - started)
        self._turns.charge(work.offsets, took)
        for record, reason in work.tally.rejects[:_LETTERS_LOGGED]:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("Dead letter", extra=where | {"reason": reason})
        return len(work.tally.records)

    def _do_chores(self) -> None:
        """Measure lag, commit past transaction markers, and free idle threads. Every record polled is committed."""
        session, asked_at = self._session, time.time()
        session.check_topics()
        ends, positions = session.admin.end_offsets(self._committed), self._feed.positions()
        lags = {partition: max(end - positions[partition], 0) for partition, end in ends.items()}
        self._metrics.set_lag(lags)
        if not any(lags.values()):
            self._health.progressed()
        for store in self._stores.values():
            store.current_at = time.monotonic()

        release_free_memory()
        self._expiry.note(positions, ends, asked_at)
        work = self._expiry.work(most_bytes := self._pace.most_bytes)
        # Offsets go with every transaction: they are how the broker refuses that of a worker that it has replaced.
        work.offsets = positions if work.states else self._moved(positions)
        if work.offsets:
            self._commit(work)
            self._metrics.expired_threads.inc(len(work.states))
        self._chores_due = time.monotonic() + (0 if work.size >= most_bytes else _CHORES_SECONDS)

    def _commit(self, work: Work) -> None:
        """Commit the work with its states and positions, and only then let memory follow."""
        topics, changelog = self._session.topics, self._session.topics.changelog
        states = {place: encode_state(state) for place, state in work.states.items() if state}
        for number, key in work.states:
            work.writes[changelog.name, number].append((key, states.get((number, key)), ()))
        group = self._session.settings.group_id
        positions = [
            (home_of(at, changelog), *position_entry(group, WORKER, topics.inputs[at[0]], at[1], offset))
            for at, offset in work.offsets.items()
        ]
        for number, key, position in positions:
            work.writes[changelog.name, number].append((key, position, ()))

        written = self._transact(work)

        self._committed |= work.offsets
        now = time.time()
        for (number, key), state in work.states.items():
            if state is None:
                self._stores[number].delete(key)
            else:
                self._stores[number].put(key, state, states[number, key], now)
        for number, key, position in positions:
            self._stores[number].positions[key] = position
        for (name, number), offset in written.items():
            if name == changelog.name:
                self._stores[number].offset = offset

    def _transact(self, work: Work) -> Offsets:
        assignment, started = self._assignment, time.monotonic()
        marks = {partition: copy_of(offset) for partition, offset in work.offsets.items()}
        try:
            written = commit(
                assignment.producer, assignment.timeout, work.writes, marks, assignment.ownership.membership
            )
        except BrokerTrouble:
            self._metrics.transactions.labels("failed").inc()
            if work.size:
                self._pace.failed(work.size, len(work.tally.records))
            raise
        self._metrics.transactions.labels("committed").inc()
        if work.size:
            self._pace.committed(work.size, time.monotonic() - started)
        return written
