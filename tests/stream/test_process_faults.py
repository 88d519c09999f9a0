"""Faults that strike whole processes. The long version is tests/support/soak.py."""

import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.protocols import BrokerTrouble
from tests.support.apache_kafka import apache_kafka
from tests.support.rig import Rig, offline, wait_for
from tests.support.samples import traffic
from tests.support.soak import FAULTS, is_clean, soak

pytestmark = pytest.mark.apache_kafka("neither fences nor times out")

ROOT = Path(__file__).parents[2]
DIES_BEFORE_COMMITTING = """
import signal, threading
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.choice import client_for
from dfutag.stream.worker import Worker
from tests.support.faulty import with_hooks

topics = set()
dying = with_hooks(
    "producer",
    write=lambda real, writes: topics.update(topic for topic, _ in writes) or real(writes),
    commit=lambda real: signal.raise_signal(signal.SIGKILL) if any("units" in topic for topic in topics) else real(),
)
Worker(Settings(), dying(client_for(Settings()))).run(threading.Event())
"""


@pytest.mark.timeout(600)
def test_one_fault_of_every_kind_on_three_brokers_changes_nothing():
    faults = list(FAULTS)
    verdict = soak(faults, events=4_000 * len(faults), seed=1, clients=["kafka-python", "confluent"])
    assert sum(verdict["faults with work in flight"].values()) == len(faults)
    assert is_clean(verdict), verdict


@pytest.mark.usefixtures("either_client")
def test_by_default_another_worker_publishes_within_15_seconds_of_a_kill_in_mid_transaction(rig):
    events, heir = traffic(300), rig.start_worker().await_ready()
    expected = offline(events)
    with subprocess.Popen([sys.executable, "-c", DIES_BEFORE_COMMITTING], env=rig.environment(), cwd=ROOT) as victim:
        try:
            wait_for(lambda: 0 < heir.get("/metrics")[1].count("lag{") < 9, what="the two to share the partitions")
            rig.send(events)
            assert victim.wait(60) == -signal.SIGKILL
        finally:
            victim.kill()
    killed_at = time.monotonic()
    rig.values("units", len(expected))
    assert time.monotonic() - killed_at < 15
    rig.assert_output_is(expected)


def test_without_its_broker_a_worker_says_so_stays_alive_and_still_stops_within_5_seconds(tmp_path):
    with apache_kafka() as broker:
        rig = Rig(broker.address, tmp_path, broker_timeout=4)
        try:
            workers = [rig.start_worker(client=client, group=client) for client in ("kafka-python", "confluent")]
            for worker in workers:
                worker.await_ready()
            admins = [client_for(rig.settings(client=client)).admin() for client in ("confluent", "kafka-python")]
            events = [(rig.topic("events"), 0)]
            assert all(admin.end_offsets(events) for admin in admins)
            broker.process.send_signal(signal.SIGSTOP)
            for admin in admins:
                with closing(admin), pytest.raises(BrokerTrouble):  # never a made-up offset, which would end a restore
                    admin.end_offsets(events)
            broker.kill()
            for worker in workers:
                wait_for(lambda worker=worker: worker.get("/readyz")[0] == 503, 20)
                wait_for(lambda worker=worker: "Reconnecting" in worker.log(), 20)
                assert worker.get("/healthz")[0] == 200
                worker.stop()
        finally:
            rig.close()
