"""Faults that strike whole processes. The long version is tests/support/soak.py."""

import signal
import time

import pytest

from tests.support.apache_kafka import apache_kafka
from tests.support.rig import Rig, offline, wait_for
from tests.support.samples import traffic
from tests.support.soak import is_clean, soak

pytestmark = pytest.mark.apache_kafka("neither fences nor times out")


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_kills_joins_leaves_freezes_and_a_broker_restart_change_nothing(client):
    faults = ["join", "kill", "freeze", "restart_broker", "leave"]
    verdict = soak(faults, events=40_000, seed=1, clients=[client])
    assert sum(verdict["faults with work in flight"].values()) == len(faults)
    assert is_clean(verdict), verdict


@pytest.mark.usefixtures("either_client")
def test_by_default_another_worker_publishes_within_15_seconds_of_a_kill_in_mid_transaction(rig):
    events = traffic(30_000)
    victim, heir = rig.start_worker(), rig.start_worker()
    wait_for(lambda: all(0 < worker.await_ready().get("/metrics")[1].count("lag{") < 6 for worker in (victim, heir)))

    def frozen_in_mid_transaction():
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        open_now = [t for listed in admin.list_transactions(state_filters=["Ongoing"]).values() for t in listed]
        if not any(rig.prefix in transaction.transactional_id for transaction in open_now):
            victim.process.send_signal(signal.SIGCONT)
            return False
        return True

    with rig.admin() as admin:
        heir.process.send_signal(signal.SIGSTOP)  # so that any open transaction is the victim's
        for start in range(0, len(events), 1_000):
            rig.send(sent := events[start : start + 1_000])
            time.sleep(0.01 + start / 500_000)
            if frozen_in_mid_transaction():
                break
        else:
            pytest.fail("the victim was never caught with a transaction open")
    victim.kill()
    killed_at = time.monotonic()
    heir.process.send_signal(signal.SIGCONT)
    expected = offline(events[: start + len(sent)])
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
            broker.kill()
            for worker in workers:
                wait_for(lambda worker=worker: worker.get("/readyz")[0] == 503, 20)
                wait_for(lambda worker=worker: "Reconnecting" in worker.log(), 20)
                assert worker.get("/healthz")[0] == 200
                worker.stop()
        finally:
            rig.close()
