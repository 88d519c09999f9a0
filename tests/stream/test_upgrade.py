"""A group that release 0.1.0 runs is taken over by this one. The release is run from its commit."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.support.rig import DFUTAG, offline, wait_for
from tests.support.samples import as_jsonl, email_corpus, traffic, write_corpus

pytestmark = pytest.mark.apache_kafka("neither fences nor times out")

RELEASED = "d2ee239"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which `dfutag` is that release."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASED, "worker", "models"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"needs a git checkout that has the commit {RELEASED}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    environment = {"PYTHONPATH": f"{folder / 'worker'}{os.pathsep}{folder / 'models'}"}
    assert "--accept-lost-state" not in run(os.environ | environment, "run", "--help").stdout
    return environment


def run(environment, *arguments, stdin=None):
    command = [*DFUTAG, *map(str, arguments)]
    return subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True, check=True)


def send_both_ways(rig, events):
    unkeyed = [event for event in events if event["thread_id"][-1] in "048"]
    rig.send_records("inbox", [(event["thread_id"] + " in order", json.dumps(event)) for event in unkeyed])
    rig.send([event for event in events if event["thread_id"][-1] not in "048"])


def without_endings(events):
    """0.1.0 publishes the duplicate of a message that ends its thread."""
    return [event | {"end_of_thread": False} for event in events]


@pytest.mark.usefixtures("either_client")
def test_a_group_killed_in_mid_stream_carries_on_after_the_upgrade(rig, released):
    events = without_endings(traffic(3_000))
    old = rig.start_worker(released, batch_records=5, session_timeout=3).await_ready()
    send_both_ways(rig, events[:2_000])
    wait_for(lambda: old.metric("dfutag_routed_total") and old.metric("dfutag_events_total") > 100)
    old.kill()
    assert len(wait_for(lambda: rig.records_so_far("units"))) < len(offline(events[:2_000]))

    send_both_ways(rig, events[2_000:2_500])
    with rig.worker_in_process():
        rig.assert_output_is(offline(events[:2_500]))
    rig.delete_group()
    send_both_ways(rig, events[2_500:])
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))


@pytest.mark.usefixtures("either_client")
def test_workers_can_be_replaced_one_at_a_time_under_load(rig, released):
    events = without_endings(traffic(2_400))
    rig.defaults |= {"batch_records": 20, "partitions": 4, "session_timeout": 3}
    olds = [rig.start_worker(released).await_ready() for _ in range(2)]
    for number, old in enumerate(olds):
        send_both_ways(rig, events[1_200 * number :][:600])
        rig.start_worker().await_ready()
        send_both_ways(rig, events[1_200 * number + 600 :][:600])
        old.kill()
    rig.assert_output_is(offline(events))


def test_a_replay_carries_on_from_the_bookmarks_of_the_release(rig, released):
    old = rig.start_worker(released).await_ready()
    rig.send_records("events", [("first", b"never valid")])
    rig.values("dead-letters", 1)
    assert run(rig.environment() | released, "dead-letters", "replay").stderr == "Replayed 1.\n"
    rig.values("dead-letters", 2)
    old.stop()
    with rig.worker_in_process() as worker:
        wait_for(lambda: worker.health.is_ready)
    assert [rig.cli("dead-letters", "replay").stderr for _ in range(2)] == ["Replayed 1.\n", "Replayed 0.\n"]


@pytest.mark.parametrize("learner", ["svm", "memory"])
def test_a_bundle_that_the_release_trains_gives_the_same_units(released, tmp_path, learner):
    corpus, model = write_corpus(email_corpus(20), tmp_path / "corpus.jsonl"), tmp_path / "model"
    run(os.environ | released, "train", corpus, "--learner", learner, "--out", model)
    events = without_endings(traffic(200))
    flags = ["--email-model", model, "--turn-model", model]
    theirs = run(os.environ | released, "tag", "-", *flags, stdin=as_jsonl(events)).stdout.splitlines()
    assert offline(events, email_model=model, turn_model=model) == list(map(json.loads, theirs))
