"""Faults at each step of a transaction. Each test compares the committed output with an offline run."""

import threading

import pytest
from kafka import TopicPartition

from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.protocols import BrokerTrouble
from tests.support.faulty import OnCall, fail_after, fail_before, with_hooks
from tests.support.rig import offline, wait_for
from tests.support.samples import traffic

pytestmark = [pytest.mark.apache_kafka("neither fences nor times out"), pytest.mark.usefixtures("either_client")]

EVENTS = traffic(600, threads=16)


@pytest.fixture
def loaded(rig):
    rig.defaults["batch_records"] = 100
    rig.create_topics()
    rig.send(EVENTS)
    return rig


@pytest.mark.parametrize(
    ("step", "fault"),
    [("write", fail_after), ("write_offsets", fail_after), ("commit", fail_before), ("commit", fail_after)],
    ids=["after-writing", "after-offsets", "unknown-and-not-committed", "unknown-but-committed"],
)
def test_a_failed_step_neither_loses_nor_doubles(loaded, step, fault):
    hook = OnCall(3, fault)
    with loaded.worker_in_process(with_hooks("producer", **{step: hook})) as worker:
        loaded.assert_output_is(offline(EVENTS))
    assert hook.struck
    assert worker.metric("dfutag_transactions_total", outcome="failed") == 1
    # A batch is counted only when its commit is confirmed, so one whose answer was lost goes uncounted.
    uncounted = len(EVENTS) - worker.metric("dfutag_latency_seconds_count")
    assert 0 < uncounted <= 100 if (step, fault) == ("commit", fail_after) else uncounted == 0


def test_a_changelog_record_that_the_broker_refuses_fails_the_whole_transaction(loaded):
    def without_keys(real, writes):
        # A compacted topic refuses a record with no key. It goes in the middle, where no future is watching.
        changelog = next(partition for partition in writes if "changelog" in partition[0])
        assert any("units" in topic for topic, _ in writes)
        return real({**writes, changelog: [*writes[changelog][:1], (None, b"{}", ()), *writes[changelog]]})

    with loaded.worker_in_process(with_hooks("producer", write=OnCall(2, without_keys))) as worker:
        loaded.assert_output_is(offline(EVENTS))
    assert worker.metric("dfutag_transactions_total", outcome="failed") == 1
    assert worker.metric("dfutag_units_total") == len(offline(EVENTS))


def test_a_worker_fenced_between_transactions_reconnects(loaded):
    def fenced_first(real):
        client_for(loaded.settings()).producer(f"{loaded.prefix}-0", 2**16, 10).close()
        real()

    with loaded.worker_in_process(with_hooks("producer", begin=OnCall(3, fenced_first))) as worker:
        loaded.assert_output_is(offline(EVENTS))
        assert worker.metric("dfutag_reconnects_total") == 1


def test_a_commit_that_hangs_is_given_up_and_fenced_when_it_wakes(loaded):
    wake, outcome = threading.Event(), []

    def hang(real):
        wake.wait()
        try:
            outcome.append(real())
        except BrokerTrouble as trouble:
            outcome.append(trouble)

    hooks = with_hooks("producer", commit=OnCall(2, hang), abort=fail_before, close=lambda real: None)
    with loaded.worker_in_process(hooks, broker_timeout=3):
        loaded.values("units", len(offline(EVENTS)))
        wake.set()
        assert isinstance(wait_for(lambda: outcome)[0], BrokerTrouble)
        loaded.assert_output_is(offline(EVENTS))


def test_a_stalled_loop_fails_the_health_check(loaded):
    wake = threading.Event()
    hook = OnCall(2, lambda real: (wake.wait(), real()))
    with loaded.worker_in_process(with_hooks("producer", commit=hook), stall_timeout=1) as worker:
        wait_for(lambda: hook.struck)
        wait_for(lambda: not worker.health.is_alive, 5)
        wake.set()
        loaded.assert_output_is(offline(EVENTS))
        wait_for(lambda: worker.health.is_alive)


def test_offsets_are_committed_past_markers_so_that_outside_tools_see_no_lag(rig):
    rig.create_topics()
    rig.send_records("inbox", [(None, b'{"type": "turn", "thread_id": "a", "text": "Hello."}')])
    with rig.worker_in_process() as worker, rig.admin() as admin:
        [record] = wait_for(lambda: rig.records("routed"))
        partition = TopicPartition(record.topic(), record.partition())

        def committed():
            offsets = admin.list_group_offsets(rig.prefix)[rig.prefix]
            return offsets[partition].offset if partition in offsets else None

        wait_for(lambda: committed() == record.offset() + 2, 10)
        wait_for(lambda: worker.metric("dfutag_consumer_lag") == 0, 10)


def test_sessions_leave_no_threads_behind(rig):
    rig.create_topics()
    before = threading.active_count()
    with rig.worker_in_process(with_hooks("input_reader", read_from=fail_before)) as worker:
        wait_for(lambda: worker.metric("dfutag_reconnects_total") >= 3)
    wait_for(lambda: threading.active_count() <= before, 10, "client threads to end")
