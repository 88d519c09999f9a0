"""Faults of restoring and expiring state that other stream processors have shipped."""

import threading
import time
from contextlib import closing, suppress

import pytest
from kafka import TopicPartition
from kafka.record import MemoryRecords

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.manifest import MemoryOptions
from dfutag.stream.clients.choice import client_for
from dfutag.stream.partitioner import partition_of
from dfutag.stream.restore import Restore
from dfutag.stream.store import Store
from dfutag.stream.topics import open_topic
from dfutag.stream.transaction import commit
from dfutag.training.memory import train_memory
from tests.support.faulty import OnCall, Spy, fail_before, with_hooks
from tests.support.rig import offline, wait_for
from tests.support.samples import email_corpus, traffic

pytestmark = [pytest.mark.apache_kafka("neither fences nor times out"), pytest.mark.usefixtures("either_client")]

STATE = b'{"version":1,"type":"turn","message_count":7,"fingerprints":"","turn":null,"emails":[]}'


def turn(text, thread_id="call"):
    return {"type": "turn", "thread_id": thread_id, "text": text}


def restored(rig, kept=None):
    client = client_for(rig.settings())
    with closing(client.admin()) as admin, closing(client.reader(rig.prefix)) as reader:
        changelog = open_topic(admin, rig.settings(), "changelog")
        empty = {0: Store(changelog.id, frozenset(), holds_threads=True)}
        restore = Restore(empty, kept or {}, changelog, admin, reader, patience=20)
        while not restore.step():
            pass
    return restore.stores[0]


@pytest.fixture
def one_partition(rig):
    rig.defaults["partitions"] = 1
    rig.create_topics()
    with closing(client_for(rig.settings()).producer(f"{rig.prefix}-writer", 2**16, 30)) as producer:
        rig.writer, rig.changelog = producer, (rig.topic("changelog"), 0)
        yield rig


def test_one_record_at_offset_zero_is_restored(one_partition):
    one_partition.send_records("changelog", [("call", STATE)])
    assert restored(one_partition).get(b"call") == STATE


def test_restore_ends_on_markers_and_skips_aborted_state(one_partition):
    rig = one_partition
    commit(rig.writer, 10, {rig.changelog: [(b"kept", STATE, ()), (b"ended", STATE, ()), (b"ended", None, ())]})
    rig.writer.begin()
    rig.writer.write({rig.changelog: [(b"aborted", STATE, ()), (b"kept", None, ())]})
    rig.writer.abort()
    store = restored(rig)
    assert (store.live_threads, store.get(b"kept")) == (1, STATE)


def test_restore_waits_for_an_open_transaction_and_for_commits_behind_it(one_partition):
    rig = one_partition
    rig.writer.begin()
    rig.writer.write({rig.changelog: [(b"late", STATE, ())]})
    rig.send_records("changelog", [("behind it", STATE)])
    threading.Timer(1.5, rig.writer.commit).start()
    assert restored(rig).live_threads == 2


def test_a_changelog_emptied_by_retention_restores_as_empty(rig):
    rig.create_topic("changelog", 1)
    rig.send_records("changelog", [("call", STATE)] * 3)
    stores = {0: restored(rig)}
    rig.send_records("changelog", [("call", None)])
    with rig.admin() as admin:
        admin.delete_records({TopicPartition(rig.topic("changelog"), 0): 4})
    assert restored(rig).live_threads == restored(rig, stores).live_threads == 0


def test_a_compacted_changelog_restores_the_latest_state(rig):
    rig.create_topic("changelog", 1, cleanup_policy="compact", segment_ms=50, min_cleanable_dirty_ratio=0.0)
    with closing(client_for(rig.settings()).producer(rig.prefix, 2**16, 10)) as writer:
        changelog = (rig.topic("changelog"), 0)

        def compacted():
            commit(writer, 10, {changelog: [(b"call", STATE.replace(b"7", b"1"), ())] * 200 + [(b"call", STATE, ())]})
            reader = client_for(rig.settings()).reader(rig.prefix)
            with closing(reader):
                reader.read_from({changelog: 0})
                return wait_for(lambda: reader.poll(0.2, 1))[0].offset > 0

        wait_for(compacted)
    assert restored(rig).get(b"call") == STATE


def batches_in(rig):
    """Of the changelog, as they lie on the broker's disk."""
    segments = sorted((rig.broker.folder / "data" / f"{rig.topic('changelog')}-0").glob("*.log"))
    with suppress(FileNotFoundError):  # the cleaner swaps them
        for segment in segments:
            yield from MemoryRecords(segment.read_bytes())


def test_the_empty_marker_that_compaction_leaves_of_a_fenced_transaction_is_passed_over(rig):
    hasty = {"segment_ms": 50, "min_cleanable_dirty_ratio": 0.0, "delete_retention_ms": 1}
    rig.create_topic("changelog", 1, cleanup_policy="compact", **hasty)
    client, changelog = client_for(rig.settings()), (rig.topic("changelog"), 0)
    with closing(client.producer(f"{rig.prefix}-0", 2**16, 60)) as fenced:
        fenced.begin()
        fenced.write({changelog: [(b"aborted", STATE, ())]})
        client.producer(f"{rig.prefix}-0", 2**16, 10).close()
    with closing(client.producer(f"{rig.prefix}-1", 2**16, 10)) as heir:

        def has_an_empty_marker():
            commit(heir, 10, {changelog: [(b"call", STATE, ())]})
            return any(batch.is_control_batch and not batch.records_count for batch in batches_in(rig))

        wait_for(has_an_empty_marker)
    store = restored(rig)
    assert (store.live_threads, store.get(b"call")) == (1, STATE)


def test_state_from_a_later_format_is_refused_with_its_place(one_partition):
    one_partition.send_records("changelog", [("call", STATE.replace(b'"version":1', b'"version":2'))])
    with pytest.raises(DfutagError, match=r"changelog\[0\] offset 0 is not thread state in format 1"):
        restored(one_partition)


def test_a_rebalance_in_mid_restore_loses_nothing_and_readiness_waits(rig):
    events = traffic(800)
    rig.create_topics()
    rig.send(events[:400])
    with rig.worker_in_process():
        rig.assert_output_is(offline(events[:400]))
    rig.send(events[400:])

    restoring, go_on = threading.Event(), threading.Event()

    def slowly(real, timeout, most):
        if not go_on.is_set():
            restoring.set()
            time.sleep(0.05)
            return real(timeout, 1) if next(trickle, None) else []
        return real(timeout, most)

    def rebalances():
        return first.metric("dfutag_rebalances_total") - 1

    trickle = iter([True] * 5)
    with rig.worker_in_process(with_hooks("reader", poll=slowly)) as first:
        assert restoring.wait(30)
        assert (first.health.phase, first.health.is_ready) == ("restoring", False)
        with rig.worker_in_process():
            wait_for(lambda: rebalances() >= 1)
            assert not first.health.is_ready
            go_on.set()
            rig.assert_output_is(offline(events))
    assert first.metric("dfutag_events_total") > 0


def test_idle_threads_expire_with_tombstones_by_type_and_never_by_a_senders_date(rig):
    old = {"timestamp": "1999-01-01T00:00:00Z"}
    events = [turn("Hello.") | old, {"type": "email", "thread_id": "mail", "text": "Hello."} | old]
    rig.create_topics()
    rig.send(events)
    with rig.worker_in_process(turn_idle_seconds=1) as worker:
        wait_for(lambda: worker.metric("dfutag_expired_threads_total"))
        wait_for(lambda: worker.metric("dfutag_threads") == 1)
    with rig.worker_in_process():
        rig.send(events)
        indexes = {unit["thread_id"]: unit["message_index"] for unit in rig.values("units", 4)}
    assert indexes == {"call": 0, "mail": 1}
    wait_for(lambda: (b"call", None) in [(record.key(), record.value()) for record in rig.records("changelog")])


def test_no_thread_expires_while_its_next_message_waits_in_the_backlog(rig):
    rig.defaults["partitions"] = 1
    rig.create_topics()
    events = [turn("First."), *(turn("Filler.", "other") for _ in range(30)), turn("Second.")]
    rig.send(events)
    slow = with_hooks("producer", commit=lambda real: (time.sleep(0.08), real()))
    with rig.worker_in_process(slow, turn_idle_seconds=0.3, batch_records=1):
        rig.assert_output_is(offline(events))


def test_threads_go_on_under_a_model_with_other_acts(rig, tmp_path):
    train_memory(email_corpus(), "other", MemoryOptions()).save(tmp_path)
    asked = turn("Did you sign it?") | {"message_id": "1"}
    rig.create_topics()
    rig.send([asked])
    with rig.worker_in_process():
        rig.values("units", 1)
    rig.send([asked, turn("Please sign the report today.")])
    with rig.worker_in_process(turn_model=tmp_path):
        unit = rig.values("units", 2)[1]
    assert (unit["message_index"], unit["previous_act"], unit["act"]) == (1, "qy", "REQUEST_ACTION")


def test_a_kept_store_catches_up_with_what_another_owner_wrote(rig):
    rig.defaults["partitions"] = 2
    rig.create_topics()
    events = traffic(900)
    assert {partition_of(event["thread_id"].encode(), 2) for event in events} == {0, 1}
    away, back = threading.Event(), threading.Event()

    def stay_away(real):
        away.set()
        back.wait()
        return real()

    def wrap(client):
        return with_hooks("producer", write=OnCall(3, fail_before))(Spy(client, admin=OnCall(2, stay_away)))

    rig.send(events[:300])
    with rig.worker_in_process(wrap, batch_records=100):
        assert away.wait(30)
        with rig.worker_in_process():
            rig.send(events[300:600])
            rig.assert_output_is(offline(events[:600]))
        back.set()
        rig.send(events[600:])
        rig.assert_output_is(offline(events))
