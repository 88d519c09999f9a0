import json

import pytest

from dfutag.cli.dead_letters import REASONS
from dfutag.pipeline import cut as pipeline
from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.errors import Reason
from dfutag.stream import stages
from dfutag.stream.dead_letters import list_dead_letters, replay_dead_letters
from tests.support.rig import offline, wait_for
from tests.support.samples import mail, traffic

POISON = {"type": "turn", "thread_id": "call-1", "text": "poison"}


def letters(rig, count):
    return [DeadLetter.model_validate_json(json.dumps(value)) for value in rig.values("dead-letters", count)]


def break_on_poison(monkeypatch):
    cut = pipeline.cut_turn
    monkeypatch.setattr(pipeline, "cut_turn", lambda text: cut(text) if text != "poison" else 1 / 0)


def test_the_command_offers_every_reason():
    assert tuple(Reason) == REASONS


def test_invalid_records_keep_their_bytes_and_origin_and_the_stream_goes_on(rig):
    events = traffic(40)
    bad = {
        b"\xff\xfe secret words": "invalid_json",
        b'{"type": "turn", "text": "secret words"}': "invalid_event",
        json.dumps(POISON | {"text": "Secret words. " * 10_001}).encode(): "over_limit",
        None: "invalid_json",
    }
    worker = rig.start_worker().await_ready()
    rig.send(events[:20])
    rig.send_records("events", [("call-1", value) for value in bad])
    rig.send_records("inbox", [(None, b"secret words, but not mail")])
    rig.send(events[20:])
    rig.assert_output_is(offline(events))

    found = letters(rig, 5)
    assert {letter.value: letter.reason for letter in found} == bad | {b"secret words, but not mail": "invalid_mail"}
    inputs = {
        (r.topic(), r.partition(), r.offset()): r.value() for role in ("events", "inbox") for r in rig.records(role)
    }
    assert all(inputs[letter.topic, letter.partition, letter.offset] == letter.value for letter in found)
    assert worker.metric("dfutag_dead_letters_total", reason="invalid_json") == 2
    assert "secret" not in (worker.log() + "".join(letter.detail for letter in found)).lower()

    listed = rig.cli("dead-letters", "list", "--reason", "invalid_event", "--format", "text").stdout
    assert listed.count("\n") == 1
    assert "thread_id: Field required" in listed


@pytest.mark.apache_kafka("keeps no offsets for a group without members")
@pytest.mark.usefixtures("either_client")
def test_a_record_that_breaks_the_pipeline_spares_its_batch_and_is_replayed_once(rig, monkeypatch):
    events = traffic(200)
    rig.create_topics()
    rig.send([*events[:77], POISON, *events[77:]])
    rig.send_records("events", [("call-1", b"never valid")])
    with rig.worker_in_process():
        with monkeypatch.context() as patch:
            break_on_poison(patch)
            rig.assert_output_is(offline(events))
            assert {letter.reason for letter in letters(rig, 2)} == {"internal_error", "invalid_json"}

        assert replay_dead_letters(rig.settings(), [Reason.INTERNAL_ERROR]).sent == 1
        assert rig.cli("dead-letters", "replay").stderr == "Replayed 1.\n"
        rig.assert_output_is(offline([*events, POISON]))
        assert [letter.reason for letter in letters(rig, 3)][2:] == ["invalid_json"]


@pytest.mark.apache_kafka("has no size limit")
def test_an_oversize_reject_keeps_a_prefix_and_is_replayed_whole_from_its_origin(rig):
    rig.create_topic("dead-letters", 1, max_message_bytes=50_000)
    rig.create_topics()
    junk = b"x" * 2_000_000
    rig.send_records("inbox", [(b"k" * 100_000, junk)])
    with rig.worker_in_process():
        [letter] = letters(rig, 1)
    assert (letter.truncated, letter.size) == (True, len(junk))
    assert len(letter.value) > 10_000
    assert junk.startswith(letter.value)
    assert list(list_dead_letters(rig.settings())) == [letter]

    assert replay_dead_letters(rig.settings(), [Reason.INVALID_MAIL]) == (1, [])
    wait_for(lambda: len(rig.records("inbox")) == 2)
    assert rig.records("inbox")[1].value() == junk


@pytest.mark.apache_kafka("has no size limit")
@pytest.mark.usefixtures("either_client")
def test_output_too_large_for_its_topic_is_a_dead_letter_and_leaves_no_state(rig):
    rig.create_topic("units", max_message_bytes=17_000)
    rig.create_topic("events", max_message_bytes=100_000)
    rig.create_topics()
    events = traffic(600)
    rig.send([*events[:50], POISON | {"text": "word " * 3900}, *events[50:]])
    rig.send_records("inbox", [(None, mail("Long mail.\n" * 20_000))])
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))
        assert all("max.message.bytes" in letter.detail for letter in letters(rig, 2))


def test_a_batch_that_would_make_a_huge_transaction_is_divided(rig, monkeypatch):
    monkeypatch.setattr(stages, "_LARGEST_OUTPUT", 20_000)
    events = [event | {"metadata": {"padding": "x" * 1000}} for event in traffic(100)]
    rig.create_topics()
    rig.send(events)
    with rig.worker_in_process() as worker:
        rig.assert_output_is(offline(events))
        assert worker.metric("dfutag_batch_seconds_count") > 5
