"""A slow broker gets smaller transactions, and a quick one large ones again."""

import json

import pytest

from dfutag.schemas.limits import MAX_SEARCHED_UNITS
from dfutag.stream.clients.protocols import size_of
from tests.support.rig import offline, total

SENTENCES = " ".join(f"Please send part {number} of the report." for number in range(6))


def emails(count, text=SENTENCES):
    metadata = {"padding": "x" * 4_000}
    return [{"type": "email", "thread_id": f"mail-{n}", "text": text, "metadata": metadata} for n in range(count)]


def slow_down(world, worker, bytes_per_second):
    """Returns the list in which each write's size is noted."""
    sizes = []

    def trap(name, real, arguments):
        if name == "write":
            sizes.append(sum(size_of(*write) for writes in arguments[0].values() for write in writes))
            world.clock.sleep(sizes[-1] / bytes_per_second)
        return real()

    worker.line.trap = trap
    return sizes


def test_transactions_shrink_until_they_fit_their_time_and_then_grow_back(world):
    worker, events = world.start_worker(), emails(500)
    slow = slow_down(world, worker, 20_000)
    world.send(events[:100])
    world.run_until_idle()
    assert 0 < total(worker.metrics.registry.collect(), "dfutag_transactions_total", outcome="failed") <= 3
    assert max(slow[-20:]) < 200_000 < max(slow)  # what the timeout has room for

    quick = slow_down(world, worker, 1e9)
    world.send(events[100:])
    world.run_until_idle()
    assert max(quick) > 2_000_000
    assert world.published() == world.offline(events)


def test_one_message_that_cannot_be_divided_is_given_more_time(world):
    slow_down(world, world.start_worker(), 100_000)
    world.send(events := emails(1, "Please sign. " * 600))  # 25 s of writing
    for number in range(100):  # small commits in between must not take that time away again
        world.send(chatter := [{"type": "turn", "thread_id": f"call-{number}", "text": "Hello."}])
        events += chatter
        world.run(1)
    assert "mail-0" in world.published()
    world.run_until_idle()
    assert world.published() == world.offline(events)


def test_a_slow_model_never_keeps_a_worker_from_its_group_for_long(world, monkeypatch):
    def tag_slowly(batch, real=(model := world.pipeline.models["turn"]).tag):
        world.clock.sleep(0.004 * len(batch.units))
        return real(batch)

    monkeypatch.setattr(model, "tag", tag_slowly)
    monkeypatch.setattr(model, "most_units", MAX_SEARCHED_UNITS)
    worker, steps = world.start_worker(), []
    world.send(events := [{"type": "turn", "thread_id": "call", "units": ["Go."] * 100}] * 50)
    while len(world.records("units")) < 5_000:
        began = world.clock.now
        world.step(worker)
        steps.append(world.clock.now - began)
    assert 1 < max(steps) < 3
    assert world.published() == world.offline(events)


def test_a_dead_letter_that_no_timeout_has_room_for_keeps_only_a_prefix(world):
    slow_down(world, world.start_worker(), 100_000)
    world.kafka.append((world.topic("events"), 0), None, b"x" * 6_000_000)
    world.run_until_idle()
    [letter] = (json.loads(record.value) for record in world.records("dead_letters"))
    assert (letter["truncated"], letter["size"]) == (True, 6_000_000)


@pytest.mark.apache_kafka("has no quotas")
@pytest.mark.usefixtures("either_client")
def test_a_backlog_gets_through_a_producer_quota(rig):
    rig.create_topics()
    rig.send(events := emails(600))
    # The units are 16 MB, which in one transaction would never be written within this timeout.
    with rig.producer_quota(1_000_000), rig.worker_in_process(broker_timeout=3):
        rig.assert_output_is(offline(events))
