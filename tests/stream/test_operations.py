"""What operators and time do to a group, on the real broker. Nothing may be lost or doubled, or not in silence."""

import json
import threading

import pytest
from confluent_kafka.admin import OffsetSpec

from dfutag.schemas.errors import DfutagError
from dfutag.stream.topics import LostState
from tests.support.faulty import with_hooks
from tests.support.rig import offline, wait_for
from tests.support.samples import traffic

pytestmark = [pytest.mark.apache_kafka("cannot delete offsets or records"), pytest.mark.usefixtures("either_client")]


def turns(start, stop, thread_id="call"):
    """Without ids, so that only the worker's position keeps one from being tagged twice."""
    return [{"type": "turn", "thread_id": thread_id, "text": f"Turn {number}."} for number in range(start, stop)]


def send_both_ways(rig, start, stop):
    routed, keyed = turns(start, stop, "routed"), turns(start, stop, "keyed")
    rig.send_records("inbox", [("in order", json.dumps(event)) for event in routed])
    rig.send(keyed)
    return routed + keyed


@pytest.fixture
def tagged(rig):
    """The events that a group has tagged before it stopped."""
    rig.create_topics()
    events = send_both_ways(rig, 0, 30)
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))
    return events


def test_a_second_group_tags_everything_once_and_leaves_the_first_alone(rig, tagged):
    rig.send(misplaced := traffic(60), partitioner="consistent_random")
    expected = offline(tagged + misplaced)
    with rig.worker_in_process(), rig.worker_in_process(group="again", units_topic=rig.topic("again.units")):
        rig.assert_output_is(expected, "again.units", "again")
        rig.assert_output_is(expected)


@pytest.mark.parametrize("change", ["deleted", "to the start", "to the end"])
def test_whatever_becomes_of_the_groups_offsets_it_carries_on_where_it_was(rig, tagged, change):
    events = tagged + send_both_ways(rig, 30, 40)
    if change == "deleted":
        rig.delete_group()
    else:
        which = OffsetSpec.earliest() if change == "to the start" else OffsetSpec.latest()
        roles = ("inbox", "events", "routed")
        rig.set_offsets({(rig.topic(role), n): to for role in roles for n, to in rig.offsets(role, which).items()})
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))


def test_a_new_group_begins_at_offsets_that_were_set_for_it(rig):
    rig.create_topic("events", 1)
    rig.send(turns(0, 10))
    rig.set_offsets({(rig.topic("events"), 0): 7})
    with rig.worker_in_process():
        rig.assert_output_is(offline(turns(7, 10)))


def test_input_that_retention_deleted_under_a_stopped_worker_is_counted(rig):
    rig.defaults["partitions"] = 1
    rig.create_topics()
    rig.send(turns(0, 2))
    with rig.worker_in_process():
        rig.values("units", 2)
    rig.send(turns(2, 6))
    rig.delete_records("events", {0: 5})
    with rig.worker_in_process() as worker:
        rig.assert_output_is(offline(turns(0, 2) + turns(5, 6)))
    assert worker.metric("dfutag_expired_input_total") == 3


def test_input_that_retention_deletes_under_a_running_worker_is_counted(rig):
    rig.defaults["partitions"] = 1
    rig.create_topics()
    rig.send(turns(0, 1))
    with rig.worker_in_process() as worker:
        rig.values("units", 1)
        # An open transaction keeps the worker from reading on, however far ahead its client fetches.
        upstream = rig.producer(**(config := {"transactional.id": f"{rig.prefix}-upstream"}))
        upstream.init_transactions(30)
        upstream.begin_transaction()
        rig.send(turns(1, 101), **config)
        rig.delete_records("events", {0: 91})
        upstream.commit_transaction(30)
        rig.assert_output_is(offline(turns(0, 1) + turns(91, 101)))
    assert worker.metric("dfutag_expired_input_total") == 90


@pytest.mark.parametrize("loss", ["is missing", "has been emptied"])
def test_a_lost_changelog_is_refused_until_the_loss_is_accepted(rig, tagged, loss):
    rig.delete_topic("changelog")
    if loss == "has been emptied":
        rig.create_topic("changelog", cleanup_policy="compact")
    later = send_both_ways(rig, 30, 32)
    assert_refused(rig, f"changelog {loss}.*--accept-lost-state")
    assert len(rig.records("units")) == len(tagged)

    with rig.worker_in_process(accept_lost_state=True):
        rig.assert_output_is(offline(tagged) + offline(later))
    later += send_both_ways(rig, 32, 34)
    with rig.worker_in_process():
        rig.assert_output_is(offline(tagged) + offline(later))


def assert_refused(rig, words, **settings):
    with pytest.raises(DfutagError, match=words), rig.worker_in_process(**settings) as worker:
        wait_for(lambda: worker.errors)


def test_a_group_that_has_lost_both_its_changelog_and_its_offsets_cannot_carry_on(rig, tagged):
    rig.delete_group()
    rig.delete_topic("changelog")
    rig.create_topic("changelog", cleanup_policy="compact")
    assert_refused(rig, "has been emptied.*Restore the topic; or tag everything again", accept_lost_state=True)


def test_a_lost_routed_topic_is_refused_until_the_loss_is_accepted(rig, tagged):
    rig.delete_topic("routed")
    assert_refused(rig, "routed has been deleted.*--accept-lost-state")
    later = send_both_ways(rig, 30, 32)
    with rig.worker_in_process(accept_lost_state=True):
        rig.assert_output_is(offline(tagged + later))


def test_another_groups_changelog_is_refused(rig, tagged):
    assert_refused(rig, f"changelog of the group {rig.prefix}", group="other", changelog_topic=rig.topic("changelog"))


def test_a_changelog_that_is_deleted_under_a_running_worker_stops_it(rig, tagged):
    with pytest.raises(LostState), rig.worker_in_process() as worker:
        wait_for(lambda: worker.health.is_ready)
        rig.delete_topic("changelog")
        wait_for(lambda: worker.errors)


def test_an_input_topic_that_is_created_again_is_read_from_its_start(rig, tagged):
    at_the_door, go_on = threading.Event(), threading.Event()
    go_on.set()

    def held(real, timeout):
        if not go_on.is_set():
            at_the_door.set()
        go_on.wait()
        return real(timeout)

    with rig.worker_in_process(with_hooks("member", poll=held)) as worker:
        wait_for(lambda: worker.health.is_ready)
        go_on.clear()
        assert at_the_door.wait(30)
        rig.delete_topic("events")
        rig.create_topic("events")
        rig.send(later := turns(30, 100, "keyed"))  # past the old position, which so looks valid
        go_on.set()
        rig.assert_output_is(offline(tagged + later))


def test_an_event_that_ends_its_thread_is_published_once_across_a_restart(rig):
    asked = {"type": "turn", "thread_id": "call", "message_id": "1", "text": "Did you sign it?"}
    last = asked | {"message_id": "2", "text": "Yeah.", "end_of_thread": True}
    rig.create_topics()
    for sent in ([asked, last, last], [last]):
        rig.send(sent)
        with rig.worker_in_process() as worker:
            rig.assert_output_is(offline([asked, last]))
        assert (worker.metric("dfutag_duplicates_total"), worker.metric("dfutag_threads")) == (1, 0)
