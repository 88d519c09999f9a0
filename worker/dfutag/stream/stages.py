"""The two stages, routing and tagging: from a batch of records to all that one transaction must write. No I/O."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dfutag.intake.decoders import parse_record
from dfutag.intake.json_events import parse_event
from dfutag.mail.threads import thread_of
from dfutag.pipeline.pipeline import Pipeline, latest_states
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Event, EventType, encode_event
from dfutag.schemas.state import ThreadState, decode_state, encode_state
from dfutag.schemas.units import Unit, encode_unit
from dfutag.stream.clients.protocols import Partition, Record, partition_of
from dfutag.stream.dead_letters import dead_letter
from dfutag.stream.store import Store
from dfutag.stream.topics import Topic, Topics

log = logging.getLogger(__name__)

_LARGEST_OUTPUT = 32 * 2**20


class _TooMuchOutput(Exception):
    """Metadata is copied to every unit, so a small batch can make a large transaction."""


@dataclass
class Work:
    """What to write, what to remember once that is committed, and what to count."""

    writes: defaultdict[Partition, list[tuple[bytes | None, bytes | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    states: list[tuple[Store, bytes, bytes | None, EventType]] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
    tagged: list[EventType] = field(default_factory=list)
    duplicates: int = 0
    routed: Counter[str] = field(default_factory=Counter)
    rejects: list[tuple[Record, Reason]] = field(default_factory=list)


class Stages:
    def __init__(self, pipeline: Pipeline, topics: Topics, stores: Mapping[int, Store]) -> None:
        self._pipeline, self._topics, self._stores = pipeline, topics, stores
        self._most = sys.maxsize

    def prepare(self, records: Sequence[Record]) -> tuple[int, Work]:
        """The work for the first so many records: all, unless one of them spoils a batch.

        Then the batch is halved until it is sound or that record stands alone, as a dead letter. Batches grow back by
        doubling, so that a run of such records does not have a whole batch tried for each.
        """
        while True:
            some = records[: self._most]
            try:
                work = self._work_for(some)
                self._most = max(self._most, 2 * len(some))
                return len(some), work
            except Exception as error:
                self._most = max(len(some) // 2, 1)
                if len(some) > 1:
                    continue
                if not isinstance(error, Rejected):
                    log.exception("A record broke the pipeline")
                    error = Rejected(Reason.INTERNAL_ERROR, f"a fault in dfutag ({type(error).__name__}); see its log")
                work = Work()
                self._reject(work, some[0], error)
                return 1, work

    def _work_for(self, records: Sequence[Record]) -> Work:
        work, topics = Work(), self._topics
        accepted: list[Record] = []
        events: list[Event] = []
        states: dict[str, ThreadState] = {}
        homes: dict[str, tuple[bytes, int]] = {}  # each thread's key and partition
        for record in records:
            from_inbox = record.topic != topics.events.name
            try:
                event = (parse_record if from_inbox else parse_event)(record.value or b"")
                thread_id = event.thread_id or thread_of(event)
                home = homes.get(thread_id)
                if home is None:
                    home = homes[thread_id] = self._find(thread_id, record.partition, states)
                if from_inbox or home != (record.key, record.partition):
                    self._route(work, event, home, "inbox" if from_inbox else "misplaced")
                else:
                    accepted.append(record)
                    events.append(event)
            except Rejected as rejected:
                self._reject(work, record, rejected)
        if events:
            self._tag(work, accepted, events, states, homes)
        return work

    def _find(self, thread_id: str, seen_on: int, states: dict[str, ThreadState]) -> tuple[bytes, int]:
        """A thread's key and partition. Its state, if this worker holds any, goes into `states`."""
        key, partition = thread_id.encode(), seen_on
        # A thread that a partition's store knows belongs there, which saves the hash.
        stored = self._stores[partition].get(key) if partition in self._stores else None
        if stored is None:
            partition = partition_of(key, self._topics.events.partitions)
            stored = self._stores[partition].get(key) if partition in self._stores else None
        if stored is not None:
            states[thread_id] = decode_state(stored)
        return key, partition

    def _route(self, work: Work, event: Event, home: tuple[bytes, int], source: str) -> None:
        (key, partition), value = home, encode_event(event)
        _check_fits(len(key) + len(value), "the event", self._topics.events)
        work.writes[self._topics.events.name, partition].append((key, value))
        work.routed[source] += 1

    def _tag(
        self,
        work: Work,
        records: list[Record],
        events: list[Event],
        states: dict[str, ThreadState],
        homes: dict[str, tuple[bytes, int]],
    ) -> None:
        tagged, topic, output = self._pipeline.tag(events, states), self._topics.units, 0
        aligned = topic.partitions == self._topics.events.partitions
        for record, outcome in zip(records, tagged, strict=True):
            if isinstance(outcome, Rejected):
                self._reject(work, record, outcome)
            elif not outcome:
                work.duplicates += 1
            else:
                if output > _LARGEST_OUTPUT:
                    raise _TooMuchOutput
                key = record.key or b""
                partition = record.partition if aligned else partition_of(key, topic.partitions)
                writes = work.writes[topic.name, partition]
                for unit in outcome.units:
                    value = encode_unit(unit)
                    output += (size := len(key) + len(value))
                    if size > topic.largest_record:
                        _check_fits(size, "a unit", topic)
                    writes.append((key, value))
                work.units += outcome.units
                work.tagged.append(outcome.units[0].type)

        changelog = self._topics.changelog.name
        for thread_id, state in latest_states(tagged).items():
            key, partition = homes[thread_id]
            stored = None if not state.message_count else encode_state(state)
            work.writes[changelog, partition].append((key, stored))
            work.states.append((self._stores[partition], key, stored, state.type if state else "turn"))

    def _reject(self, work: Work, record: Record, rejected: Rejected) -> None:
        topic = self._topics.dead_letters
        letter = dead_letter(record, rejected, topic)
        work.writes[topic.name, record.partition % topic.partitions].append((None, letter))
        work.rejects.append((record, rejected.reason))


def _check_fits(size: int, what: str, topic: Topic) -> None:
    """A record that the broker refuses would abort its batch for ever."""
    if size > topic.largest_record:
        detail = f"{what} has {size:,} bytes, over the limit of {topic.name}; raise its max.message.bytes"
        raise Rejected(Reason.OVER_LIMIT, detail)
