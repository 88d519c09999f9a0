"""Random faults against real worker processes and three brokers under load, then the output against an offline run.

python -m tests.support.soak --faults 200 --events 1000000
"""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import chain
from pathlib import Path

from confluent_kafka.admin import OffsetSpec

import dfutag
from dfutag.schemas.units import encode_unit
from tests.support.apache_kafka import apache_kafka_cluster
from tests.support.rig import DFUTAG, Rig, wait_for
from tests.support.samples import as_jsonl, traffic

MOST_WORKERS = 3
SESSION_SECONDS = 4
FAULTS = {
    "kill": 6,
    "leave": 3,
    "join": 3,
    "freeze": 3,
    "lose_broker": 3,
    "delete_offsets": 1,
    "move_offsets": 1,
    "second_group": 1,
    "retention": 1,
    "quota": 1,
    "interrupt_send": 1,
    "replay": 1,
    "costly_record": 1,
}
# Compacted all the time, so that restores meet the empty batches that fencing leaves.
HASTY_COMPACTION = {"cleanup_policy": "compact", "segment_ms": 5_000, "delete_retention_ms": 1_000}
COSTLY = json.dumps({"type": "turn", "thread_id": "costly", "text": "a,a,a " * 600_000})


class Soak:
    def __init__(self, rig, brokers, round_size, seed, clients):
        self.rig, self.brokers, self.rng, self.clients = rig, brokers, random.Random(seed), clients
        self.seed, self.round_size = seed, round_size
        self.sent, self.running, self.struck, self.letters, self.junk = 0, [], Counter(), 0, 0
        self.oracle, self.expected, self.expected_count = dfutag.Tagger(), defaultdict(list), 0
        self.found, self.found_count = defaultdict(list), 0
        rig.defaults |= {"partitions": 6, "session_timeout": SESSION_SECONDS, "batch_records": 100}
        rig.create_topic("changelog", 6, **HASTY_COMPACTION)
        self.topics = rig.create_topics()

    def start_worker(self):
        self.running.append(self.rig.start_worker(client=self.rng.choice(self.clients)))

    def expect(self, events):
        self.sent += len(events)
        for unit in self.oracle.tag(events):
            self.expected[unit.thread_id.encode()].append(hash(encode_unit(unit)))
            self.expected_count += 1
        return events

    def send_round(self):
        """A fifth of the threads come through the inbox, so that faults strike both stages."""
        events = self.expect(traffic(self.round_size, threads=2_000, seed=self.seed + self.sent, first=self.sent))
        unkeyed = [event for event in events if event["thread_id"][-1] in "05"]
        self.rig.send_records("inbox", [(event["thread_id"] + " in order", json.dumps(event)) for event in unkeyed])
        self.rig.send([event for event in events if event["thread_id"][-1] not in "05"])

    def is_finished(self):
        records = self.rig.records_so_far("units")
        for record in records:
            self.found[record.key()].append(hash(record.value()))
        self.found_count += len(records)
        records.clear()
        return self.found_count >= self.expected_count

    def signal_all(self, number, but=None):
        for worker in self.running:
            if worker is not but:
                worker.process.send_signal(number)

    def strike(self, fault):
        """Returns whether work was in flight: the worker had begun committing this round, and had more to do."""
        if not self.running or (fault != "join" and len(self.running) < MOST_WORKERS and self.rng.random() < 0.6):
            self.start_worker()
        wait_for(self.is_finished, 180, "the units of the last round")
        for worker in self.running:
            worker.await_ready(120)
        self.ends_before = {role: self.rig.offsets(role, OffsetSpec.latest()) for role in ("inbox", "events")}
        victim = self.rng.choice(self.running)
        if fault == "join":
            if len(self.running) == MOST_WORKERS:
                self.running.pop(0).stop()
            # Held just before it connects, so that it joins under load and not after its slow start.
            self.start_worker()
            wait_for(lambda: self.running[-1].get("/healthz")[0] == 200)
            self.running[-1].process.send_signal(signal.SIGSTOP)

        before = victim.metric("dfutag_batch_seconds_count")
        self.send_round()
        wait_for(
            lambda: fault == "join" or victim.metric("dfutag_batch_seconds_count") > before or self.is_finished(), 120
        )
        time.sleep(self.rng.uniform(0, 0.1))
        # Stopped first, so that the count is of what was unfinished at the very moment of the fault.
        self.signal_all(signal.SIGSTOP)
        in_flight = not self.is_finished()
        if fault not in ("delete_offsets", "move_offsets"):
            self.signal_all(signal.SIGCONT, but=victim if fault in ("kill", "freeze") else None)
        getattr(self, fault)(victim)
        return in_flight

    def kill(self, victim):
        victim.kill()
        self.running.remove(victim)

    def leave(self, victim):
        victim.stop()
        self.running.remove(victim)

    def join(self, _):
        self.running[-1].await_ready(120)

    def freeze(self, victim):
        """Until the others have taken over and finished its work; then it wakes, in whatever step it was."""
        if len(self.running) == 1:
            self.start_worker()
        wait_for(self.is_finished, 180, "takeover from a frozen worker")
        victim.process.send_signal(signal.SIGCONT)

    def lose_broker(self, _):
        """With the leaders and coordinators that it had. The round has to finish without it."""
        broker = self.rng.choice(self.brokers)
        broker.kill()
        wait_for(self.is_finished, 180, "the round to finish on two brokers")
        broker.start()
        with self.rig.admin() as admin:
            wait_for(
                lambda: all(len(p["isr_nodes"]) == 3 for t in admin.describe_topics() for p in t["partitions"]), 180
            )

    def kill_all(self):
        while self.running:
            self.kill(self.running[0])

    def delete_offsets(self, _):
        self.kill_all()
        self.rig.delete_group()

    def move_offsets(self, _):
        """Each to the start or the end of its partition."""
        self.kill_all()
        ends = {role: self.rig.offsets(role, OffsetSpec.latest()) for role in ("inbox", "events", "routed")}
        moved = {(self.rig.topic(role), n): self.rng.choice([0, end]) for role in ends for n, end in ends[role].items()}
        self.rig.set_offsets(moved)

    def second_group(self, _):
        """It routes and tags the same input, until it is killed."""
        name = f"shadow{self.sent}"
        own = {"units_topic": self.rig.topic(f"{name}.units"), "dead_letters_topic": self.rig.topic(f"{name}.letters")}
        shadow = self.rig.start_worker(group=name, batch_records=5_000, replication_factor=1, **own).await_ready(120)
        wait_for(lambda: shadow.metric("dfutag_routed_total") and shadow.metric("dfutag_units_total"), 120)
        shadow.kill()
        for role in ("units", "letters", "routed", "changelog"):
            self.rig.delete_topic(f"{name}.{role}")

    def retention(self, _):
        """Up to the very edge of what has been tagged."""
        for role, ends in self.ends_before.items():
            self.rig.delete_records(role, ends)

    def quota(self, _):
        with self.rig.producer_quota(200_000):
            wait_for(self.is_finished, 180, "the round to finish under a quota")

    def interrupt_send(self, _):
        """Events without ids, which nothing but resuming can keep from being tagged twice."""
        said = [{"type": "turn", "thread_id": f"sent-{n % 50}", "text": f"Turn {self.sent + n}."} for n in range(8_000)]
        (file := self.rig.folder / "events.jsonl").write_text(as_jsonl(self.expect(said)))
        with (
            file.open("rb") as lines,
            subprocess.Popen([*DFUTAG, "send", "-"], stdin=subprocess.PIPE, env=self.rig.environment()) as send,
        ):
            before = len(self.found[b"sent-0"])
            send.stdin.write(lines.read(300_000))
            send.stdin.flush()
            wait_for(lambda: self.is_finished() or len(self.found[b"sent-0"]) > before, 180, "send to begin")
            send.kill()
        assert "interrupted run" in self.rig.cli("send", "-", stdin=file.read_text()).stderr

    def replay(self, _):
        """A record that is never valid comes back once for each replay, and no earlier letter does."""
        self.rig.send_records("events", [("junk", b"never valid")])
        self.letters += 1
        self.rig.values("dead-letters", self.letters)
        replayed = self.rig.cli("dead-letters", "replay", "--reason", "invalid_json").stderr
        assert replayed == f"Replayed {self.junk + 1}.\n", replayed
        self.junk += 1
        self.letters += self.junk

    def costly_record(self, _):
        self.rig.send_records("inbox", [(None, COSTLY)])
        self.letters += 1

    def verdict(self):
        if not self.running:
            self.start_worker()
        wait_for(self.is_finished, 300, "every unit")
        self.rig.await_input_read()
        self.rig.records("units")
        self.is_finished()
        want, got = (Counter(chain.from_iterable(threads.values())) for threads in (self.expected, self.found))
        return {
            "events": self.sent,
            "units": self.expected_count,
            "faults with work in flight": dict(self.struck),
            "units lost or changed": (want - got).total(),
            "units doubled or changed": (got - want).total(),
            "threads out of order": sum(self.found[thread] != units for thread, units in self.expected.items()),
            "dead letters too many or too few": abs(len(self.rig.records("dead-letters")) - self.letters),
            "workers that exited by themselves": sum(worker.process.poll() is not None for worker in self.running),
        }


def soak(faults, events, seed, clients):
    """`faults` is a list of them. One that strikes an idle worker does not count, and is tried again."""
    with (
        apache_kafka_cluster() as brokers,
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(",".join(broker.address for broker in brokers), Path(folder))) as rig,
    ):
        run, began = Soak(rig, brokers, -(-events // len(faults)), seed, clients), time.monotonic()
        try:
            for number, fault in enumerate(faults, start=1):
                assert any(run.strike(fault) for _ in range(5)), f"no work was in flight at any {fault}"
                run.struck[fault] += 1
                print(f"{number} of {len(faults)}: {fault}, at {time.monotonic() - began:.0f} s", file=sys.stderr)
            return run.verdict()
        except Exception:
            print(*(worker.log()[-2_000:] for worker in rig.workers[-5:]), sep="\n", file=sys.stderr)
            raise


def is_clean(verdict):
    return not any(verdict[key] for key in list(verdict)[3:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    drawn = random.Random(options.seed).choices(list(FAULTS), FAULTS.values(), k=options.faults)
    result = soak(drawn, options.events, options.seed, ["kafka-python", "confluent"])
    print(json.dumps(result, indent=2))
    raise SystemExit(not is_clean(result))
