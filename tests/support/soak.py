"""Random faults against real worker processes under load, then the committed output against an offline run.

python -m tests.support.soak --faults 100 --events 1000000
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

import dfutag
from dfutag.schemas.units import encode_unit
from tests.support.apache_kafka import apache_kafka
from tests.support.rig import Rig, wait_for
from tests.support.samples import traffic

MOST_WORKERS = 3
FAULTS = {"kill": 8, "leave": 3, "join": 4, "freeze": 3, "restart_broker": 1}
SESSION_SECONDS = 4


class Soak:
    def __init__(self, rig, broker, events, faults, seed, clients):
        self.rig, self.broker, self.rng, self.clients = rig, broker, random.Random(seed), clients
        self.seed, self.round_size = seed, -(-events // faults)
        self.sent, self.running, self.struck = 0, [], Counter()
        self.oracle, self.expected, self.expected_count = dfutag.Tagger(), defaultdict(list), 0
        rig.defaults |= {"partitions": 6, "session_timeout": SESSION_SECONDS, "batch_records": 100}
        rig.create_topics()

    def start_worker(self):
        self.running.append(self.rig.start_worker(client=self.rng.choice(self.clients)))

    def next_round(self):
        """A fifth of the threads come through the inbox, so that faults strike both stages."""
        events = traffic(self.round_size, threads=2_000, seed=self.seed + self.sent, first=self.sent)
        self.sent += len(events)
        for unit in self.oracle.tag(events):
            self.expected[unit.thread_id.encode()].append(hash(encode_unit(unit)))
            self.expected_count += 1
        unkeyed = [event for event in events if event["thread_id"][-1] in "05"]
        records = [(event["thread_id"] + " in order", json.dumps(event)) for event in unkeyed]
        return records, [event for event in events if event["thread_id"][-1] not in "05"]

    def is_finished(self):
        return len(self.rig.records("units")) >= self.expected_count

    def strike(self, fault):
        """Returns whether work was in flight: the worker had begun committing this round, and had more to do."""
        if not self.running or (fault != "join" and len(self.running) < MOST_WORKERS and self.rng.random() < 0.6):
            self.start_worker()
        wait_for(self.is_finished, 120, "the units of the last round")
        for worker in self.running:
            worker.await_ready(120)
        (unkeyed, keyed), victim = self.next_round(), self.rng.choice(self.running)
        if fault == "join":
            if len(self.running) == MOST_WORKERS:
                self.running.pop(0).stop()
                victim = self.running[0]
            # Held just before it connects, so that it joins under load and not after its slow start.
            self.start_worker()
            wait_for(lambda: self.running[-1].get("/healthz")[0] == 200)
            self.running[-1].process.send_signal(signal.SIGSTOP)

        before = victim.metric("dfutag_batch_seconds_count")
        self.rig.send_records("inbox", unkeyed)
        self.rig.send(keyed)
        wait_for(lambda: fault == "join" or victim.metric("dfutag_batch_seconds_count") > before, 120, "work to begin")
        time.sleep(self.rng.uniform(0, 0.1))
        # Stopped first, so that the count is of what was unfinished at the very moment of the fault.
        for worker in self.running:
            worker.process.send_signal(signal.SIGSTOP)
        in_flight = not self.is_finished()
        for worker in self.running:
            if worker is not victim or fault not in ("kill", "freeze"):
                worker.process.send_signal(signal.SIGCONT)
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
        wait_for(self.is_finished, 120, "takeover from a frozen worker")
        victim.process.send_signal(signal.SIGCONT)

    def restart_broker(self, _):
        self.broker.kill()
        self.broker.start()

    def verdict(self):
        if not self.running:
            self.start_worker()
        wait_for(self.is_finished, 300, "every unit")
        time.sleep(2)
        found = defaultdict(list)
        for record in self.rig.records("units"):
            found[record.key()].append(hash(record.value()))
        want, got = (Counter(chain.from_iterable(threads.values())) for threads in (self.expected, found))
        return {
            "events": self.sent,
            "units": self.expected_count,
            "faults with work in flight": dict(self.struck),
            "units lost or changed": (want - got).total(),
            "units doubled or changed": (got - want).total(),
            "threads out of order": sum(found[thread] != units for thread, units in self.expected.items()),
            "dead letters": len(self.rig.records("dead-letters")),
            "workers that exited by themselves": sum(worker.process.poll() is not None for worker in self.running),
        }


def soak(faults, events, seed, clients):
    """`faults` is a list of them. One that strikes an idle worker does not count, and is tried again."""
    with apache_kafka() as broker, tempfile.TemporaryDirectory() as folder:
        rig = Rig(broker.address, Path(folder))
        try:
            run = Soak(rig, broker, events, len(faults), seed, clients)
            for fault in faults:
                assert any(run.strike(fault) for _ in range(5)), f"no work was in flight at any {fault}"
                run.struck[fault] += 1
                print(f"{run.struck.total()} of {len(faults)}: {fault}", file=sys.stderr)
            return run.verdict()
        finally:
            rig.close()


def is_clean(verdict):
    return not any(verdict[key] for key in list(verdict)[3:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    drawn = random.Random(options.seed).choices(list(FAULTS), FAULTS.values(), k=options.faults)
    result = soak(drawn, options.events, options.seed, ["kafka-python", "confluent"])
    print(json.dumps(result, indent=2))
    raise SystemExit(not is_clean(result))
