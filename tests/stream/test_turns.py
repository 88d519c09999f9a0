"""Costly records in one partition do not hold up the others."""

import json
import time
from itertools import count

import pytest

from dfutag.pipeline import cut
from dfutag.stream.partitioner import partition_of
from tests.support.rig import offline, wait_for


def turns_on(partition, how_many, text="Costly."):
    thread = next(f"call-{n}" for n in count() if partition_of(b"call-%d" % n, 3) == partition)
    # So large that each is a slice of its own, as costly records are.
    padding = {"padding": "x" * 150_000} if text == "Costly." else {}
    return [{"type": "turn", "thread_id": thread, "text": text} | padding] * how_many


def make_costly(monkeypatch, sleep, seconds):
    def slowly(text, real=cut.cut_turn):
        sleep(seconds * (text == "Costly."))
        return real(text)

    monkeypatch.setattr(cut, "cut_turn", slowly)


def seconds_until_published(world, event):
    began = world.clock.now
    while event["thread_id"] not in world.published():
        world.run(0.25)
    return world.clock.now - began


@pytest.mark.parametrize("quiet", range(3))
def test_a_turn_waits_for_one_costly_record_of_each_other_partition_at_most(world, monkeypatch, quiet):
    world.start_worker()
    world.run_until_idle()
    make_costly(monkeypatch, world.clock.sleep, 2)
    world.send(backlog := [event for number in {0, 1, 2} - {quiet} for event in turns_on(number, 20)])
    world.run(5)
    world.send(probe := turns_on(quiet, 1, "Hello."))
    assert seconds_until_published(world, *probe) < 8
    world.run_until_idle()
    assert world.published() == world.offline(backlog + probe)


@pytest.mark.parametrize("lost", range(2))
def test_the_partitions_of_a_lost_worker_go_first(world, monkeypatch, lost):
    workers = [world.start_worker(), world.start_worker()]
    world.run_until_idle()
    orphans = {number for _, number in workers[lost]._assignment.inputs}
    make_costly(monkeypatch, world.clock.sleep, 2)
    world.send([event for number in {0, 1, 2} - orphans for event in turns_on(number, 20)])
    world.stop(workers[lost])
    world.send(probe := turns_on(min(orphans), 1, "Hello."))
    seconds_until_published(world, *probe)
    assert list(world.published()) == [probe[0]["thread_id"]]


def test_an_open_transaction_on_one_partition_costs_the_others_no_time(world, monkeypatch):
    world.start_worker()
    world.run_until_idle()
    upstream = world.kafka.producer("upstream", 0, timeout=600)
    upstream.begin()
    upstream.write({(world.topic("events"), 1): [(b"key", b"not yet committed", ())]})
    make_costly(monkeypatch, world.clock.sleep, 2)
    world.send(turns_on(0, 10))
    world.run(10 * 2.25)
    assert len(world.records("units")) == 10


def test_a_partition_whose_broker_does_not_answer_does_not_stop_the_others(world, monkeypatch):
    worker, silent = world.start_worker(), (world.topic("events"), 1)
    world.run_until_idle()
    reader = worker._assignment.reader._target
    read_from = reader.read_from
    reader.read_from = lambda offsets: read_from({at: offset for at, offset in offsets.items() if at != silent})
    reader.read_from(reader.positions())
    make_costly(monkeypatch, world.clock.sleep, 2)
    world.send(turns_on(0, 10) + turns_on(1, 1, "Hello."))
    world.run(10 * 4)
    assert len(world.records("units")) == 10


@pytest.mark.apache_kafka("has no stable offsets")
@pytest.mark.usefixtures("either_client")
def test_real_clients_give_way_and_come_back_with_nothing_lost_or_doubled(rig, monkeypatch):
    expected = offline(events := turns_on(0, 12) + turns_on(1, 1, "Hello."))
    rig.create_topics()
    rig.send(events[:-1], **{"compression.type": "zstd"})
    make_costly(monkeypatch, time.sleep, 0.55)
    with rig.worker_in_process():
        wait_for(lambda: rig.records_so_far("units"))
        rig.send(events[-1:])
        wait_for(lambda: any(json.loads(unit.value())["text"] == "Hello." for unit in rig.records_so_far("units")))
        assert len(rig.records_so_far("units")) < 12
        monkeypatch.undo()
        rig.assert_output_is(expected)
