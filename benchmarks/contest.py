"""Runs one contender on fresh topics, as a process of its own, and measures it from outside."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, TopicPartition

from dfutag.stream.clients.choice import client_for
from tests.support.rig import Rig, wait_for

WORKERS = {"worker, kafka-python": "kafka-python", "worker, confluent": "confluent"}
PEERS = {
    "floor, kafka-python": "copy_with_kafka_python",
    "floor, confluent": "copy_with_confluent",
    "Quix Streams": "quix",
    "expert": "expert",
    "expert, mail": "expert_mail",
}


class Result(NamedTuple):
    per_second: float
    cpu_microseconds: float
    megabytes: float


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6


@contextmanager
def fresh_rig(address, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(address, Path(folder), **{"partitions": 6} | settings)) as rig,
    ):
        rig.made = rig.create_topics()
        yield rig
        rig.close()
        with rig.admin() as admin:
            admin.delete_topics([topic.name for topic in vars(rig.made).values()])


def await_committed(rig, roles, seconds=900):
    """Until the group has committed every record of each topic in turn."""
    with closing(client_for(rig.settings(client="confluent")).admin()) as admin:
        for role in roles:
            ends = admin.end_offsets(getattr(rig.made, role).all_partitions())
            # The router writes in transactions, so what it wrote ends in a marker.
            rig.await_committed({at: end - (role != roles[0]) for at, end in ends.items()}, seconds=seconds)
        return time.perf_counter()


@contextmanager
def running(name, rig, models, first_record, topic="events"):
    """Yields the process once it has started up and handled one record."""
    if name in WORKERS:
        process = rig.start_worker(client=WORKERS[name]).process
    else:
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.peers", PEERS[name], rig.address, rig.prefix, models]
        )
    try:
        rig.send_records(topic, [first_record])
        await_committed(rig, [topic], 120)
        time.sleep(1)
        yield process
    finally:
        process.kill()
        process.wait()


def drain(name, address, records, models="", topic="events", **settings):
    """How fast a contender works off a backlog."""
    with fresh_rig(address, **settings) as rig, running(name, rig, models, records[0], topic) as process:
        process.send_signal(signal.SIGSTOP)
        rig.send_records(topic, records[1:], **{"linger.ms": 50})
        cpu, started = cpu_seconds(process), time.perf_counter()
        process.send_signal(signal.SIGCONT)
        ended = await_committed(rig, [topic, "routed"] if topic == "inbox" and name in WORKERS else [topic])
        used, size = cpu_seconds(process) - cpu, megabytes(process)
        assert len(rig.values("units", int(0.9 * len(records)))) and not rig.records("dead-letters")
        return Result(len(records) / (ended - started), 1e6 * used / len(records), size)


def latencies(name, address, records, per_second=200):
    """Milliseconds from producing each record to reading its first committed output."""
    with fresh_rig(address) as rig, running(name, rig, "", records[0]):
        config = {"bootstrap.servers": address, "group.id": "timer", "isolation.level": "read_committed"}
        reader, producer = Consumer(config), rig.producer(**{"linger.ms": 0})
        reader.assign([TopicPartition(*partition, 0) for partition in rig.made.units.all_partitions()])
        wait_for(lambda: reader.poll(0.1))
        sent, took, started = {}, {}, time.perf_counter()
        while len(took) < len(records) - 1:
            assert time.perf_counter() - started < len(records) / per_second + 60
            due = started + len(sent) / per_second
            if len(sent) < len(records) - 1 and time.perf_counter() >= due:
                key, value = records[len(sent) + 1]
                sent[json.loads(value)["message_id"]] = time.perf_counter()
                producer.produce(rig.topic("events"), value, key)
            elif (message := reader.poll(0.001)) and (found := json.loads(message.value())["message_id"]) in sent:
                took.setdefault(found, 1000 * (time.perf_counter() - sent[found]))
        reader.close()
        return list(took.values())[2 * per_second :]  # the first seconds warm the broker's compiler
