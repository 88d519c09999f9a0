"""Real workers on Kafka in memory, stepped one at a time under a made-up clock. A seed decides all that happens."""

import json
import random
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial

from dfutag.intake.json_events import event_from
from dfutag.schemas.errors import Reason
from dfutag.schemas.positions import decode_position, position_key
from dfutag.schemas.settings import Settings
from dfutag.schemas.units import encode_unit
from dfutag.stream.clients.protocols import BrokerTrouble, Mark, size_of
from dfutag.stream.partitioner import partition_of
from dfutag.stream.positions import WORKER
from dfutag.stream.replay import replay_dead_letters
from dfutag.stream.topics import open_topics, topic_name
from dfutag.stream.worker import Worker
from tests.support.memory_kafka import MemoryKafka
from tests.support.samples import traffic


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def time(self):
        return self.now

    monotonic = perf_counter = time

    def sleep(self, seconds):
        self.now += seconds

    def rule(self, monkeypatch):
        for name, module in list(sys.modules.items()):
            if name.startswith("dfutag.stream") and hasattr(module, "time"):
                monkeypatch.setattr(module, "time", self)
        # Kafka in memory never blocks, so no commit needs a thread that can be abandoned.
        monkeypatch.setattr("dfutag.stream.transaction.within", lambda seconds, doing, call: call())
        # This takes as long as the heap of the tests is large, and would be done for each made-up second.
        monkeypatch.setattr("dfutag.stream.processor.release_free_memory", lambda: None)
        return self


class Killed(BaseException):
    pass


class Line:
    """One process's way to Kafka. `trap` may strike any call on it, or on anything that it has opened."""

    def __init__(self, kafka):
        self.trap, self.is_dead, self.members = None, False, []
        self.client = _Tapped(kafka, self)

    def call(self, name, real, *arguments):
        if self.is_dead:
            if name == "close":
                return None
            raise Killed
        result = self.trap(name, partial(real, *arguments), arguments) if self.trap else real(*arguments)
        self.members += [result] * (name == "member")
        return _Tapped(result, self) if name in ("admin", "member", "reader", "input_reader", "producer") else result


class _Tapped:
    def __init__(self, target, line):
        self._target, self._line = target, line

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return partial(self._line.call, name, found) if callable(found) else found


class World:
    """A cluster, its topics, and workers that move only when they are told to."""

    def __init__(self, clock, pipeline, **settings):
        self.clock, self.pipeline, self.kafka = clock, pipeline, MemoryKafka(clock)
        self.settings = Settings.model_construct(**{"partitions": 3} | settings)
        self.workers = []

    def open_topics(self):
        return open_topics(self.kafka, self.kafka.admin(), self.settings)

    def topic(self, role, **settings):
        return topic_name(self.settings.model_copy(update=settings), role)

    def start_worker(self, decoders=None, **settings):
        line = Line(self.kafka)
        worker = Worker(self.settings.model_copy(update=settings), line.client, decoders, self.pipeline)
        worker.line, worker.is_busy = line, False
        self.step(worker)
        self.workers.append(worker)
        return worker

    def step(self, worker):
        worker.is_busy = True
        try:
            worker.step()
        except Killed:
            self.workers.remove(worker)
        finally:
            worker.is_busy = False

    def stop(self, worker):
        self.workers.remove(worker)
        worker.close()

    def run(self, seconds):
        until = self.clock.now + seconds
        while self.clock.now < until:
            for worker in list(self.workers):
                self.step(worker)
            self.clock.sleep(0.25)

    def run_until_idle(self, group=None):
        """Until the group has committed all its input, and the transactions' markers too."""
        settings = {"group": group} if group else {}
        names = [self.topic(role, **settings) for role in ("inbox", "events", "routed")]
        for _ in range(2_000):
            self.run(0.25)
            stored = {record.key: record.value for record in self.records("changelog", **settings)}
            ends = ((name, n, len(log.entries)) for name in names for n, log in enumerate(self.kafka.topics[name].logs))
            positions = ((stored.get(position_key(WORKER, name, number)), end) for name, number, end in ends)
            is_read = all(position and decode_position(position).offset == end for position, end in positions)
            if is_read and all(worker.health.is_ready for worker in self.workers):
                return
        raise AssertionError(f"still not idle: {[worker.health.phase for worker in self.workers]}")

    def send(self, events, role="events"):
        name = self.topic(role)
        for event in events:
            key = event["thread_id"].encode()
            self.kafka.append(
                (name, partition_of(key, len(self.kafka.topics[name].logs))), key, json.dumps(event).encode()
            )

    def records(self, role, **settings):
        return [record for log in self.kafka.topics[self.topic(role, **settings)].logs for record in log.committed()]

    def published(self, **settings):
        threads = defaultdict(list)
        for record in self.records("units", **settings):
            threads[record.key.decode()].append(record.value)
        return threads

    def offline(self, events):
        threads = defaultdict(list)
        for tagged in filter(None, self.pipeline.tag(map(event_from, events), {})):
            threads[tagged.thread_id] += map(encode_unit, tagged.units)
        return threads


_STEPS_OF_A_COMMIT = ("begin", "write", "write_offsets", "commit")
_OTHER_CALLS = ("admin", "member", "poll", "committed", "read_from", "end_offsets", "first_offsets", "identify")
_SHADOW = {"group": "shadow", "units_topic": "shadow.units", "dead_letters_topic": "shadow.letters"}


class Schedule:
    """Random traffic and faults, then calm. `struck` counts the faults that met a worker with records to commit."""

    def __init__(self, clock, pipeline, seed):
        self.rng = rng = random.Random(seed)
        self.world = world = World(
            clock, pipeline, partitions=rng.randint(1, 4), batch_records=rng.choice([2, 5, 5000])
        )
        if rng.random() < 0.4:
            world.kafka.create_topic(world.topic("inbox"), rng.randint(1, 6), {"max.message.bytes": "70000000"})
        self.topics = world.open_topics()
        self.events, self.sent, self.junk = traffic(48, threads=10, seed=seed), 0, 0
        for event in rng.sample(self.events, 3):
            event["end_of_thread"] = True
        self.has_shadow, self.struck, self.unburied = rng.random() < 0.15, Counter(), []
        self.may_delete_input = not self.has_shadow

    def play(self):
        world, rng = self.world, self.rng
        actions = {
            self.feed: 8,
            self.trap_a_call: 8,
            self.join: 2,
            self.leave: 1,
            self.bury: 3,
            self.throttle: 0.5,
            self.dawdle: 1,
            self.lose_offsets: 1,
            self.move_offsets: 1,
            self.compact: 1,
            self.retention: 1,
            self.replay: 0.5,
        }
        self.join()
        if self.has_shadow:
            world.start_worker(**_SHADOW).is_shadow = True
        while self.sent < len(self.events):
            rng.choices(list(actions), actions.values())[0]()
            self.step_some(rng.randint(1, 6))

        for worker in world.workers:
            worker.line.trap = None
        self.bury()
        if not self.live():
            self.join()
        world.run_until_idle()
        self.last_replay = self.replay()
        world.run_until_idle()
        if self.has_shadow:
            world.run_until_idle("shadow")

    def check(self):
        world, expected = self.world, self.world.offline(self.events)
        assert world.published() == expected
        assert not self.has_shadow or world.published(**_SHADOW) == expected
        # Each junk record is rejected where it was sent, and once more for each time that it was replayed.
        letters = [json.loads(record.value) for record in world.records("dead_letters")]
        places = {(letter["topic"], letter["partition"], letter["offset"]) for letter in letters}
        replayed = sum(record.key == b"junk" for record in world.records("routed"))
        assert len(letters) == len(places) == self.junk + replayed
        assert self.last_replay.sent == self.junk  # more, had any letter been replayed twice

    def live(self):
        return [worker for worker in self.world.workers if not hasattr(worker, "is_shadow")]

    def step_some(self, count):
        for _ in range(count):
            if free := [worker for worker in self.world.workers if not worker.is_busy]:
                self.world.step(self.rng.choice(free))
            self.world.clock.sleep(self.rng.choice([0.01, 0.01, 0.3]))

    def feed(self):
        """Each thread keeps to one way in, so that its order is defined."""
        world, events = self.world, self.topics.events
        for event in self.events[self.sent : self.sent + self.rng.randint(1, 8)]:
            way = int(event["thread_id"][-1]) % 3
            if way == 2:
                world.kafka.append((events.name, events.partitions - 1), None, json.dumps(event).encode())
            else:
                world.send([event], "inbox" if way else "events")
            self.sent += 1
        if self.rng.random() < 0.1:
            world.kafka.append((events.name, 0), b"junk", None)
            self.junk += 1

    def join(self):
        if len(self.live()) < 3:
            self.world.start_worker()

    def leave(self):
        if live := self.live():
            self.world.stop(self.rng.choice(live))

    def bury(self):
        """The sessions of the killed time out."""
        while self.unburied:
            self.unburied.pop().close()

    def trap_a_call(self):
        if not self.live():
            return self.join()
        line, rng = self.rng.choice(self.live()).line, self.rng
        call = rng.choice(_STEPS_OF_A_COMMIT if rng.random() < 0.8 else _OTHER_CALLS)
        fault, is_after = rng.choice([self.fail, self.kill, self.freeze]), rng.random() < 0.5
        has_records = [False]

        def trap(name, real, arguments):
            if name == "write":
                has_records[0] = any("changelog" not in topic for topic, _ in arguments[0])
            if name != call:
                return real()
            line.trap, result = None, real() if is_after else None
            self.struck[f"{fault.__name__} {'after' if is_after else 'before'} {name}"] += has_records[0]
            fault(line)
            return result if is_after else real()

        line.trap = trap
        return None

    def fail(self, line):
        raise BrokerTrouble("lost on the way")

    def kill(self, line):
        line.is_dead = True
        self.unburied += line.members
        raise Killed

    def freeze(self, line):
        """The group moves on without it; then it wakes, and finishes the step that it was in."""
        for member in line.members:
            member.close()
        self.bury()
        self.join()
        self.step_some(self.rng.randint(3, 25))

    def throttle(self):
        def trap(name, real, arguments):
            if name == "write" and sum(size_of(*write) for some in arguments[0].values() for write in some) > 4_000:
                self.world.clock.sleep(11)
            return real()

        for worker in self.live():
            worker.line.trap = trap

    def dawdle(self):
        """Work is so slow that partitions have to take turns."""

        def trap(name, real, arguments):
            self.world.clock.sleep(1.1 * (name == "commit"))
            return real()

        for worker in self.live():
            worker.line.trap = trap

    def lose_offsets(self):
        self.world.kafka.groups[self.world.settings.group_id].marks.clear()

    def move_offsets(self):
        """Only where a position is stored; before that, an offset is the operator's choice of where to begin."""
        kafka = self.world.kafka
        marks = kafka.groups[self.world.settings.group_id].marks
        for partition in marks:
            marks[partition] = Mark(self.rng.choice([0, len(kafka.log(partition).entries)]))

    def compact(self):
        for partition in self.topics.changelog.all_partitions():
            self.world.kafka.compact(partition)

    def retention(self):
        """Up to the very edge of what has been tagged."""
        kafka = self.world.kafka
        for partition, mark in kafka.groups[self.world.settings.group_id].marks.items():
            if mark.note and self.may_delete_input and partition[0] != self.topics.routed.name:
                kafka.delete_records(partition, mark.offset)

    def replay(self):
        line = Line(self.world.kafka)

        def trap(name, real, arguments):
            if name == "poll":
                self.world.clock.sleep(5)  # it may be waiting for a transaction to time out
            result = real()
            if name in ("write", "commit") and self.sent < len(self.events) and self.rng.random() < 0.3:
                raise BrokerTrouble("lost on the way back")
            return result

        line.trap = trap
        with suppress(BrokerTrouble):
            return replay_dead_letters(self.world.settings, line.client, [Reason.INVALID_JSON], complain=None)
