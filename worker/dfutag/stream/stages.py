"""The two stages, routing and tagging: from polled records to all that one transaction must write. No I/O."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice, takewhile

from dfutag.intake.decoders import Decoder, json_only, json_or_mail
from dfutag.mail.threads import thread_of
from dfutag.pipeline.pipeline import Outcome, Pipeline, Tagged
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Event, encode_event
from dfutag.schemas.state import ThreadState, decode_state
from dfutag.schemas.units import encode_unit
from dfutag.stream.clients.protocols import Oversized, Record, Write, size_of
from dfutag.stream.dead_letters import dead_letter
from dfutag.stream.faults import Faults
from dfutag.stream.observe.metrics import Route
from dfutag.stream.origins import origin_in, without_origin
from dfutag.stream.pace import Pace
from dfutag.stream.partitioner import partition_of
from dfutag.stream.store import Store
from dfutag.stream.topics import Topics, check_fits
from dfutag.stream.work import Effect, Work

# A rebalance or a stop waits for the transaction in hand. So records are decoded a slice at a time and tagged a portion
# at a time, which at the very worst takes a few seconds, and neither is begun after the first half second.
_SLICE_BYTES = 256 * 2**10
_PREPARING_SECONDS = 0.5
_TOO_LARGE = "the record or its batch is too large to decompress; see Compressed input in docs/contract.md"


class Stages:
    def __init__(
        self,
        pipeline: Pipeline,
        decoders: Mapping[str, Decoder],
        faults: Faults,
        pace: Pace,
        topics: Topics,
        stores: Mapping[int, Store],
        group: str,
    ) -> None:
        self._pipeline, self._faults, self._pace = pipeline, faults, pace
        self._topics, self._stores, self._group = topics, stores, group
        self._decoders = {topics.events.name: json_only, topics.routed.name: json_only, **decoders}
        self._suspects = 0  # so many of the next records go one at a time, since one of them raised

    def prepare(self, records: Sequence[Record]) -> Work:
        """The work for the first so many records: at least one, and no more than the pace allows."""
        work, most_bytes, deadline = Work(), self._pace.most_bytes, time.monotonic() + _PREPARING_SECONDS
        done = work.tally.records
        while len(done) < len(records) and (not done or time.monotonic() < deadline):
            size_before = work.size
            for effect in self._effects_or_letter(self._slice(records, len(done)), work, deadline):
                if done and work.size + effect.size > most_bytes:
                    return work
                work.add(effect)
            # What did not fit of another such slice would be tagged in vain.
            if work.size + (work.size - size_before) > most_bytes:
                break
        return work

    def _slice(self, records: Sequence[Record], start: int) -> Sequence[Record]:
        if self._suspects:
            self._suspects -= 1
            return records[start : start + 1]
        sizes = accumulate(len(record.value or b"") for record in islice(records, start, None))
        return records[start : start + max(len(list(takewhile(_SLICE_BYTES.__ge__, sizes))), 1)]

    def _effects_or_letter(self, records: Sequence[Record], work: Work, deadline: float) -> Iterator[Effect]:
        try:
            yield from self._effects(records, work, deadline)
        except Exception as error:
            self._faults.stop_if_broken(error)
            if len(records) > 1:
                self._suspects = len(records)
            else:
                yield self._reject(records[0], self._faults.excuse(records[0], error))

    def _effects(self, records: Sequence[Record], work: Work, deadline: float) -> Iterator[Effect]:
        """In the records' order. It may stop short, and the rest are then to be tried again."""
        states: dict[str, ThreadState] = {}
        arrivals = [self._receive(record, work, states) for record in records]
        outcomes: deque[Outcome] = deque()
        for portion in self._pipeline.tag_in_portions([one for one in arrivals if not isinstance(one, Effect)], states):
            outcomes += portion
            if time.monotonic() >= deadline:
                break
        for record, arrival in zip(records, arrivals, strict=True):
            if isinstance(arrival, Effect):
                yield arrival
            elif not outcomes:
                return
            elif isinstance(outcome := outcomes.popleft(), Rejected):
                yield self._reject(record, outcome)
            elif outcome is None:
                yield Effect(record, None, (self._topics.units.name, 0), [], 0)
            else:
                try:
                    yield self._publish(record, outcome)
                except Rejected as rejected:
                    # Later messages of its thread were tagged as if this one had been published.
                    yield self._reject(record, rejected)
                    return

    def _receive(self, record: Record, work: Work, states: dict[str, ThreadState]) -> Event | Effect:
        """The event if it is to be tagged here, with its thread's state put in `states`; else what becomes of it."""
        if isinstance(record, Oversized):
            return self._reject(record, Rejected(Reason.OVER_LIMIT, _TOO_LARGE))
        try:
            event = self._decoder_for(record)(record.value or b"", record.headers)
            thread_id = event.thread_id or thread_of(event)
            key, number = thread_id.encode(), record.partition
            if record.topic == self._topics.inbox.name:
                return self._route(record, event, key, "inbox")
            if record.key != key:
                return self._route(record, event, key, "misplaced")
            if state := work.states.get((number, key)):
                states[thread_id] = state
            elif stored := self._stores[number].get(key):
                states[thread_id] = states.get(thread_id) or decode_state(stored)
            # Only a thread that this partition has never held needs its key hashed, to see that it belongs here.
            elif number != partition_of(key, self._topics.events.partitions):
                return self._route(record, event, key, "misplaced")
            return event
        except Rejected as rejected:
            return self._reject(record, rejected)

    def _decoder_for(self, record: Record) -> Decoder:
        replayed_from = record.headers and record.topic == self._topics.routed.name and origin_in(record.headers)
        return self._decoders.get(replayed_from or record.topic, json_or_mail)

    def _route(self, record: Record, event: Event, key: bytes, source: Route) -> Effect:
        topic, write = self._topics.routed, (key, encode_event(event), without_origin(record.headers))
        check_fits(size := size_of(*write), "the event", topic)
        return Effect(record, source, (topic.name, partition_of(key, topic.partitions)), [write], size)

    def _publish(self, record: Record, tagged: Tagged) -> Effect:
        topic, key = self._topics.units, record.key or b""
        values = list(map(encode_unit, tagged.units))
        size = sum(map(len, values)) + len(key) * len(values)
        if size > topic.largest_record:
            check_fits(len(key) + max(map(len, values)), "a unit", topic)
        aligned = topic.partitions == self._topics.events.partitions
        writes: list[Write] = [(key, value, ()) for value in values]
        number = record.partition if aligned else partition_of(key, topic.partitions)
        return Effect(record, tagged, (topic.name, number), writes, size)

    def _reject(self, record: Record, rejected: Rejected) -> Effect:
        topic = self._topics.dead_letters
        letter = dead_letter(record, rejected, self._group, self._topics, is_short=self._pace.has_no_more_time)
        destination = topic.name, record.partition % topic.partitions
        return Effect(record, rejected.reason, destination, [(None, letter, ())], len(letter))
