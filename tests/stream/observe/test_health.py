from itertools import groupby

from dfutag.stream.clients.protocols import BrokerTrouble
from dfutag.stream.observe.health import Health, Phase

HELLO = {"type": "turn", "thread_id": "call", "text": "Hello."}


def fail_on(worker, *names):
    def trap(name, real, arguments):
        if name in names and (name != "write" or any("units" in topic for topic, _ in arguments[0])):
            raise BrokerTrouble("no answer")
        return real()

    worker.line.trap = trap


def test_health_fails_when_the_loop_stops_advancing(clock):
    health = Health(stall_timeout=60)
    assert (health.is_alive, health.is_ready) == (True, False)
    health.beat(Phase.RUNNING)
    clock.sleep(59)
    assert (health.is_alive, health.is_ready) == (True, True)
    clock.sleep(2)
    assert (health.is_alive, health.is_ready) == (False, False)


def test_a_worker_goes_through_named_phases_and_one_too_many_stands_by(world):
    worker, seen = world.start_worker(), []
    for _ in range(8):
        seen.append((worker.health.phase, worker.health.is_ready))
        world.step(worker)
    assert [phase for phase, _ in groupby(seen)] == [("joining", False), ("restoring", False), ("running", True)]

    for _ in range(3):
        world.start_worker()
    world.run_until_idle()
    assert sorted(worker.health.phase for worker in world.workers) == ["running"] * 3 + ["standby"]


def test_health_fails_through_a_loop_of_failed_commits_until_one_succeeds(world):
    fail_on(worker := world.start_worker(), "write")
    world.send([HELLO])
    world.run(50)
    assert worker.health.is_alive
    world.run(15)
    for _ in range(20):  # whatever the phase
        assert not worker.health.is_alive
        world.run(0.25)
    fail_on(worker)
    world.run_until_idle()
    assert worker.health.is_alive


def test_a_worker_that_cannot_reach_kafka_is_alive_but_not_ready(world):
    fail_on(worker := world.start_worker(), "admin", "poll")
    world.run(300)
    assert (worker.health.phase, worker.health.is_alive, worker.health.is_ready) == ("connecting", True, False)
