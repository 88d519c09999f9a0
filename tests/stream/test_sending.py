"""`send` publishes each event once, however it is interrupted."""

import json
import subprocess

import pytest

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import Turn
from dfutag.stream.clients.protocols import BrokerTrouble
from dfutag.stream.sending import Sent, Source, send_events
from tests.support.faulty import OnCall, fail_after, fail_before, with_hooks
from tests.support.rig import DFUTAG, wait_for
from tests.support.samples import as_jsonl

TEXTS = [f"Turn {number}." for number in range(500)]
FILE = Source("events.jsonl")


def send(world, texts, source=FILE, in_batches_of=100, **hooks):
    events = [Turn(thread_id="call", text=text) for text in texts]
    batches = [(some := events[at : at + in_batches_of], some) for at in range(0, len(events), in_batches_of)]
    client = with_hooks("producer", **hooks)(world.kafka)
    return send_events(world.settings, client, source, batches, pytest.fail, pytest.fail)


def interrupt(world, texts, source=FILE):
    with pytest.raises(DfutagError, match=r"Stopped after 200 events.*again to resume"):
        send(world, texts, source, commit=OnCall(3, fail_before))


def sent(world):
    return [json.loads(record.value)["text"] for record in world.records("events")]


@pytest.mark.parametrize(("fault", "before"), [(fail_before, 200), (fail_after, 300)])
def test_a_second_run_resumes_whether_or_not_the_last_commit_took_effect(world, fault, before):
    with pytest.raises(DfutagError) as stopped:
        send(world, TEXTS, commit=OnCall(3, fault))
    assert not isinstance(stopped.value, BrokerTrouble)
    assert send(world, TEXTS, in_batches_of=7) == Sent(now=500 - before, before=before)
    assert sent(world) == TEXTS


def test_a_file_that_was_sent_whole_can_be_sent_again_on_purpose(world):
    assert send(world, TEXTS) == send(world, TEXTS) == Sent(now=500, before=0)


@pytest.mark.parametrize("changed", [[*TEXTS[:150], "Other.", *TEXTS[151:]], TEXTS[:150]], ids=["edited", "shorter"])
def test_input_that_has_changed_is_not_resumed_but_can_be_sent_from_the_start(world, changed):
    interrupt(world, TEXTS)
    with pytest.raises(DfutagError, match=r"first 200 events.*--from-the-start"):
        send(world, changed)
    send(world, changed, Source(FILE.name, from_the_start=True))
    assert sent(world) == TEXTS[:200] + changed


def test_another_feed_that_only_opens_alike_is_sent_whole(world):
    pipe, other = Source("-", is_pipe=True), [TEXTS[0], *reversed(TEXTS)]
    interrupt(world, TEXTS, pipe)
    send(world, other, pipe, in_batches_of=1)
    assert sent(world) == TEXTS[:200] + other


@pytest.mark.apache_kafka("keeps no offsets for a group without members")
@pytest.mark.usefixtures("either_client")
def test_the_command_resumes_after_it_is_killed(rig):
    lines = as_jsonl({"type": "turn", "thread_id": f"call-{n % 9}", "text": f"Turn {n}."} for n in range(3_000))
    rig.create_topics()
    with subprocess.Popen([*DFUTAG, "send", "-"], stdin=subprocess.PIPE, env=rig.environment()) as first:
        first.stdin.write(lines[:100_000].encode())
        first.stdin.flush()
        wait_for(lambda: rig.records_so_far("events"))
        first.kill()
    assert "that an interrupted run had sent" in rig.cli("send", "-", stdin=lines).stderr
    texts = sorted(json.loads(record.value())["text"] for record in rig.records("events"))
    assert texts == sorted(f"Turn {n}." for n in range(3_000))
    with rig.admin() as admin:
        assert not [group for group in admin.list_groups() if group["group_id"].startswith(rig.prefix)]


@pytest.mark.apache_kafka("has no size limit")
def test_an_event_too_large_for_the_topic_is_named_and_the_others_are_sent(rig, tmp_path):
    rig.create_topic("events", max_message_bytes=50_000)
    events = [{"type": "turn", "thread_id": "call", "text": text} for text in ("One.", "Long. " * 9_000, "Two.")]
    (file := tmp_path / "call.jsonl").write_text(as_jsonl(events))
    result = rig.cli("send", file)
    assert result.returncode == 1
    assert f"{file}, line 2: the event has 54," in result.stderr
    assert f"{rig.topic('events')}; raise its max.message.bytes" in result.stderr
    assert len(rig.records("events")) == 2
