"""Kafka in memory, behind the client protocols: logs, transactions, fencing and groups, with no threads and no waiting.

tests/stream/clients/test_protocols.py holds it to the real broker. Where a real client would wait, this one returns
nothing or raises `BrokerTrouble` at once.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from dfutag.schemas.headers import filled
from dfutag.stream.clients.protocols import (
    POLL_BYTES,
    BrokerTrouble,
    OffsetGone,
    Ownership,
    Record,
    TopicFacts,
    size_of,
)

_DEFAULT_CONFIG = {"cleanup.policy": "delete", "max.message.bytes": str(2**20 + 12)}


@dataclass(eq=False)
class Transaction:
    deadline: float
    state: str = "open"  # then committed or aborted
    logs: dict = field(default_factory=dict)  # as an ordered set
    marks: dict = field(default_factory=dict)  # by group and partition


_NO_TRANSACTION = Transaction(deadline=0, state="committed")


@dataclass(eq=False)
class Log:
    first: int = 0
    # By offset: a record and its transaction. A marker, or what compaction has removed, has no record.
    entries: list = field(default_factory=list)

    def committed(self):
        return [record for record, of in self.entries[self.first :] if record and of.state == "committed"]


class Topic(NamedTuple):
    id: str
    config: dict
    logs: list


@dataclass
class Group:
    members: list = field(default_factory=list)
    generation: int = 0
    rejoined: set | None = None  # while it rebalances
    shares: dict = field(default_factory=dict)
    marks: dict = field(default_factory=dict)


class MemoryKafka:
    """The cluster, and the client that opens connections to it."""

    def __init__(self, clock=time):
        self.clock, self.topics, self.groups = clock, {}, defaultdict(Group)
        self.producers = {}  # the latest with each id
        self._ids = count(1)

    def admin(self):
        return Admin(self)

    def member(self, group, topics):
        return Member(self, group, topics)

    def reader(self, group):
        return Reader(self, group, skips=True)

    def input_reader(self, group):
        return Reader(self, group, skips=False)

    def producer(self, transactional_id, batch_bytes, timeout):
        if earlier := self.producers.get(transactional_id):
            earlier.fence()
        self.producers[transactional_id] = Producer(self, timeout)
        return self.producers[transactional_id]

    def log(self, partition):
        topic, number = partition
        if topic not in self.topics or number >= len(self.topics[topic].logs):
            raise BrokerTrouble(f"There is no {topic}[{number}].")
        return self.topics[topic].logs[number]

    def append(self, partition, key, value, headers=(), transaction=_NO_TRANSACTION):
        log, config = self.log(partition), self.topics[partition[0]].config
        if size_of(key, value, headers) > int(config["max.message.bytes"]):
            raise BrokerTrouble("The record is too large.")
        if key is None and "compact" in config["cleanup.policy"]:
            raise BrokerTrouble("A compacted topic needs keys.")
        record = Record(*partition, len(log.entries), int(self.clock.time() * 1000), key, value, filled(headers))
        log.entries.append((record, transaction))
        return record.offset

    def abort_overdue(self):
        for producer in self.producers.values():
            if producer.transaction and producer.transaction.deadline < self.clock.monotonic():
                producer.fence()

    # What an operator, or time, does.

    def create_topic(self, name, partitions, config):
        logs = [Log() for _ in range(partitions)]
        self.topics.setdefault(name, Topic(f"{next(self._ids):032x}", _DEFAULT_CONFIG | dict(config), logs))

    def delete_topic(self, name):
        del self.topics[name]
        for group in self.groups.values():
            group.marks = {partition: mark for partition, mark in group.marks.items() if partition[0] != name}

    def delete_records(self, partition, before):
        self.log(partition).first = before

    def compact(self, partition):
        entries, latest = self.log(partition).entries, {}
        for offset, (record, transaction) in enumerate(entries):
            if transaction.state == "open":
                return
            if record and transaction.state == "committed":
                if record.key in latest:
                    entries[latest[record.key]] = None, _NO_TRANSACTION
                latest[record.key] = offset


class Admin:
    def __init__(self, kafka):
        self._kafka = kafka

    def _existing(self, names):
        return ((name, self._kafka.topics[name]) for name in names if name in self._kafka.topics)

    def describe(self, topics):
        return {name: TopicFacts(len(topic.logs), topic.config) for name, topic in self._existing(topics)}

    def identify(self, topics):
        return {name: topic.id for name, topic in self._existing(topics)}

    def create(self, topic, partitions, replication, config, trial):
        if not trial:
            self._kafka.create_topic(topic, partitions, config)

    def first_offsets(self, partitions):
        return {partition: self._kafka.log(partition).first for partition in partitions}

    def end_offsets(self, partitions):
        return {partition: len(self._kafka.log(partition).entries) for partition in partitions}

    def stable_offsets(self, partitions):
        def stable(entries):
            return next((offset for offset, (_, of) in enumerate(entries) if of.state == "open"), len(entries))

        return {partition: stable(self._kafka.log(partition).entries) for partition in partitions}

    def delete_group(self, group):
        if not self._kafka.groups[group].members:
            del self._kafka.groups[group]

    def close(self):
        pass


class Member:
    """The eager protocol with the range assignor: everyone gives up everything, and the last to rejoin ends it."""

    def __init__(self, kafka, group, topics):
        self._kafka, self._name, self._topics = kafka, group, topics
        self.ownership = None

    def poll(self, timeout):
        group = self._kafka.groups[self._name]
        if self not in group.members:
            group.members.insert(hash((group.generation, len(group.members))) % (len(group.members) + 1), self)
            group.rejoined = group.rejoined or set()
        if group.rejoined is None:
            if self.ownership is None:
                self.ownership = Ownership(group.shares[self], (self._name, self, group.generation))
            return
        self.ownership = None
        group.rejoined.add(self)
        if group.rejoined >= {*group.members}:
            group.generation, group.rejoined = group.generation + 1, None
            group.shares = {
                member: self._share(place, len(group.members)) for place, member in enumerate(group.members)
            }

    def _share(self, place, members):
        share = set()
        for topic in self._topics:
            each, extra = divmod(len(self._kafka.topics[topic].logs), members)
            start = each * place + min(place, extra)
            share |= {(topic, number) for number in range(start, start + each + (place < extra))}
        return frozenset(share)

    def close(self):
        """Also what a session's timeout does. The member finds out at its next poll."""
        group = self._kafka.groups[self._name]
        if self in group.members:
            group.members.remove(self)
            group.rejoined = group.rejoined or set()


class Reader:
    def __init__(self, kafka, group, skips):
        self._kafka, self._group, self._skips, self._positions = kafka, group, skips, {}

    def read_from(self, offsets):
        self._positions = dict(offsets)

    def poll(self, timeout, most):
        self._kafka.abort_overdue()
        records, size = [], 0
        for partition in list(self._positions):
            log, position = self._kafka.log(partition), self._positions[partition]
            if not log.first <= position <= len(log.entries):
                if records:
                    break
                if not self._skips:
                    raise OffsetGone(f"{partition} has no offset {position}.")
                position = log.first
            for record, transaction in log.entries[position:]:
                if transaction.state == "open" or len(records) >= most or size >= POLL_BYTES:
                    break
                position += 1
                if record and transaction.state == "committed":
                    records.append(record)
                    size += size_of(record.key, record.value, record.headers)
            # The order stays, so a busy partition starves the others, as it may under a real client.
            self._positions[partition] = position
            if len(records) >= most:
                break
        return records

    def positions(self):
        return dict(self._positions)

    def committed(self, partitions):
        self._kafka.abort_overdue()
        pending = {place for p in self._kafka.producers.values() if p.transaction for place in p.transaction.marks}
        if any((self._group, partition) in pending for partition in partitions):
            raise BrokerTrouble("A transaction could still change the offsets.")
        marks = self._kafka.groups[self._group].marks
        return {partition: marks[partition] for partition in partitions if partition in marks}

    def membership(self):
        return self._group, None, None

    def close(self):
        pass


class Producer:
    def __init__(self, kafka, timeout):
        self._kafka, self._timeout, self._is_fenced, self.transaction = kafka, timeout, False, None

    def fence(self):
        self._is_fenced = True
        self._end("aborted")

    def _check(self):
        self._kafka.abort_overdue()
        if self._is_fenced:
            raise BrokerTrouble("The producer is fenced.")

    def _end(self, state):
        transaction, self.transaction = self.transaction, None
        if transaction:
            transaction.state = state
            for log in transaction.logs:
                log.entries.append((None, _NO_TRANSACTION))
            for (group, partition), mark in transaction.marks.items() if state == "committed" else ():
                self._kafka.groups[group].marks[partition] = mark

    def begin(self):
        self._check()
        self.transaction = Transaction(self._kafka.clock.monotonic() + self._timeout)

    def write(self, writes):
        self._check()
        written = {}
        for partition, records in writes.items():
            for record in records:
                written[partition] = self._kafka.append(partition, *record, self.transaction)
                self.transaction.logs[self._kafka.log(partition)] = None
        return written

    def write_offsets(self, marks, membership):
        self._check()
        name, member, generation = membership
        group = self._kafka.groups[name]
        if member and (member not in group.members or generation != group.generation):
            raise BrokerTrouble("The group has replaced this member.")
        self.transaction.marks |= {(name, partition): mark for partition, mark in marks.items()}

    def commit(self):
        self._check()
        self._end("committed")

    def abort(self):
        self._check()
        self._end("aborted")

    def close(self):
        pass
