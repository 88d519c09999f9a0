"""Faults at each step of a transaction. Each test compares the committed output with an offline run."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest
from kafka import TopicPartition

from dfutag.stream.clients.protocols import BrokerTrouble, client_for
from dfutag.stream.transaction import commit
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
        assert worker.metric("dfutag_units_total") <= len(offline(EVENTS))


def test_a_changelog_record_that_the_broker_refuses_fails_the_whole_transaction(loaded):
    def without_keys(real, writes):
        # A compacted topic refuses a record with no key. It goes in the middle, where no future is watching.
        changelog = next(partition for partition in writes if "changelog" in partition[0])
        assert any("units" in topic for topic, _ in writes)
        return real({**writes, changelog: [*writes[changelog][:1], (None, b"{}"), *writes[changelog]]})

    with loaded.worker_in_process(with_hooks("producer", write=OnCall(2, without_keys))) as worker:
        loaded.assert_output_is(offline(EVENTS))
        assert worker.metric("dfutag_transactions_total", outcome="failed") == 1
        assert worker.metric("dfutag_units_total") == len(offline(EVENTS))


def test_a_worker_fenced_between_transactions_reconnects(loaded):
    def fenced_first(real):
        client_for(loaded.settings()).producer(f"{loaded.prefix}-0", 2**16).close()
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
        assert worker.health.is_alive


@contextmanager
def in_group(rig, role):
    with closing(client_for(rig.settings()).consumer(rig.prefix)) as consumer:
        consumer.join([rig.topic(role)])
        wait_for(lambda: consumer.poll(1, 1) or consumer.ownership)
        yield consumer


@contextmanager
def rebalanced_by_a_newcomer(rig, consumer, role):
    earlier = consumer.ownership
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        joined = pool.submit(stack.enter_context, in_group(rig, role))
        wait_for(lambda: [consumer.poll(0.5, 1)] and joined.done() and consumer.ownership not in (None, earlier))
        yield


def test_a_replaced_member_cannot_commit_even_after_its_client_has_noticed(rig):
    topics, client = rig.create_topics(), client_for(rig.settings())
    with in_group(rig, "events") as old:
        membership, writes = old.ownership.membership, {(topics.units.name, 0): [(b"key", b"{}")]}
        with (
            rebalanced_by_a_newcomer(rig, old, "events"),
            closing(client.producer(f"{rig.prefix}-zombie", 2**16)) as zombie,
            pytest.raises(BrokerTrouble),
        ):
            commit(zombie, 10, writes, {(topics.events.name, 0): 1}, membership)
    time.sleep(0.3)
    assert not rig.records("units")


def test_offsets_are_committed_past_markers_so_that_outside_tools_see_no_lag(rig):
    rig.create_topics()
    rig.send_records("inbox", [(None, b'{"type": "turn", "thread_id": "a", "text": "Hello."}')])
    with rig.worker_in_process() as worker, rig.admin() as admin:
        [record] = wait_for(lambda: rig.records("events"))
        partition = TopicPartition(record.topic(), record.partition())

        def committed():
            offsets = admin.list_group_offsets(rig.prefix)[rig.prefix]
            return offsets[partition].offset if partition in offsets else None

        wait_for(lambda: committed() == record.offset() + 2, 10)
        wait_for(lambda: worker.metric("dfutag_consumer_lag") == 0, 10)


def test_records_reach_the_broker_whole_and_in_order_across_many_batches(rig):
    topics, client = rig.create_topics(), client_for(rig.settings())
    records = [(f"key {n}".encode(), None if n % 7 == 0 else bytes([n % 256]) * (n % 900)) for n in range(3000)]
    with closing(client.producer(rig.prefix, 20_000)) as producer:
        written = commit(producer, 30, {(topics.units.name, 1): records})
    wait_for(lambda: len(rig.records("units")) == len(records))
    assert [(record.key(), record.value()) for record in rig.records("units")] == records
    assert 2900 < written[topics.units.name, 1] < 3000


def test_a_position_from_an_earlier_reading_is_never_reported_after_a_rewind(loaded):
    """Positions get committed, so a stale one would skip records."""
    starts = dict.fromkeys(loaded.create_topics().events.all_partitions(), 0)
    with in_group(loaded, "events") as consumer:
        consumer.read_from(starts)
        wait_for(lambda: consumer.poll(0.1, 100))
        assert consumer.positions() != starts
        with rebalanced_by_a_newcomer(loaded, consumer, "inbox"):
            consumer.read_from(starts)
            assert consumer.positions() == starts


def test_sessions_leave_no_threads_behind(rig):
    rig.create_topics()
    before = threading.active_count()
    with rig.worker_in_process(with_hooks("consumer", read_from=fail_before)) as worker:
        wait_for(lambda: worker.metric("dfutag_reconnects_total") >= 3)
    wait_for(lambda: threading.active_count() <= before, 10, "client threads to end")
