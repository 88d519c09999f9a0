import json

import pytest

from dfutag.cli.dead_letters import REASONS
from dfutag.pipeline import cut as pipeline
from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.errors import Reason
from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.protocols import Oversized
from dfutag.stream.dead_letters import list_dead_letters
from dfutag.stream.replay import Replayed, replay_dead_letters
from tests.support.rig import await_metric, offline
from tests.support.samples import mail, traffic

POISON = {"type": "turn", "thread_id": "call-1", "text": "poison"}


def letters(rig, count):
    return [DeadLetter.model_validate_json(json.dumps(value)) for value in rig.values("dead-letters", count)]


def replay(rig, *reasons, complain=pytest.fail, **settings):
    settings = rig.settings(**settings)
    return replay_dead_letters(settings, client_for(settings), reasons or list(Reason), complain)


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
    await_metric(worker, "dfutag_dead_letters_total", 2, reason="invalid_json")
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

        assert replay(rig, Reason.INTERNAL_ERROR).sent == 1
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
    assert list(list_dead_letters(rig.settings(), pytest.fail)) == [letter]

    assert replay(rig) == Replayed(sent=1)
    assert [record.value() for record in rig.records("routed")] == [junk]


@pytest.mark.apache_kafka("has no size limit")
@pytest.mark.usefixtures("either_client")
def test_output_too_large_for_its_topic_is_a_dead_letter_and_leaves_no_state(rig):
    rig.create_topic("units", max_message_bytes=17_000)
    rig.create_topic("routed", max_message_bytes=100_000)
    rig.create_topics()
    events = traffic(600)
    rig.send([*events[:50], POISON | {"text": "word " * 3900}, *events[50:]])
    rig.send_records("inbox", [(None, mail("Long mail.\n" * 20_000))])
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))
        assert all("max.message.bytes" in letter.detail for letter in letters(rig, 2))


@pytest.mark.apache_kafka("keeps no offsets for a group without members")
@pytest.mark.usefixtures("either_client")
def test_a_replay_sends_nothing_twice_once_kafka_has_forgotten_every_group(rig):
    rig.create_topics()
    rig.send_records("events", [("a", b"never valid"), (None, None)])
    with rig.worker_in_process():
        letters(rig, 2)
    assert replay(rig).sent == 2
    with rig.admin() as admin:
        groups = [group["group_id"] for group in admin.list_groups() if group["group_id"].startswith(rig.prefix)]
    assert groups
    for group in groups:
        rig.delete_group(group)
    assert replay(rig).sent == 0
    assert sorted((record.key(), record.value()) for record in rig.records("routed") if record.key()) == [
        (b"a", b"never valid")
    ]
    assert [record.value() for record in rig.records("routed") if not record.key()] == [None]


@pytest.mark.apache_kafka("keeps no offsets for a group without members")
def test_a_replay_reaches_only_the_group_that_rejected_the_record(rig, monkeypatch):
    other = {"group": "other", "units_topic": rig.topic("other.units")}
    rig.create_topics()
    rig.send_records("inbox", [(None, json.dumps(POISON))])
    with rig.worker_in_process():
        rig.assert_output_is(offline([POISON]))
        with rig.worker_in_process(**other):
            with monkeypatch.context() as patch:
                break_on_poison(patch)
                letters(rig, 1)
            assert replay(rig) == Replayed(of_other_groups={"other": 1})
            assert replay(rig, **other) == Replayed(sent=1)
            rig.assert_output_is(offline([POISON]), "other.units", "other")
        rig.assert_output_is(offline([POISON]))


@pytest.mark.apache_kafka("keeps no offsets for a group without members")
def test_foreign_records_are_named_and_passed_over_by_every_reader(rig):
    foreign = [("k", b"\xff secret"), ("k", None), ("k", b'{"secret": 1}'), ("k", b"[" * 100_000)]
    rig.create_topics()
    for role in ("units", "dead-letters"):
        rig.send_records(role, foreign)
    rig.send([POISON])
    rig.send_records("events", [("k", b"never valid")])
    with rig.worker_in_process():
        rig.await_input_read()
    for command, lines in (
        (["tail", "--no-follow"], 1),
        (["dead-letters", "list"], 1),
        (["dead-letters", "replay"], 0),
    ):
        result = rig.cli(*command)
        assert (result.returncode, result.stdout.count("\n")) == (0, lines), result.stderr
        assert result.stderr.count("and is passed over") == len(foreign)
        assert "secret" not in result.stderr
    assert result.stderr.endswith("Replayed 1.\n")


def test_a_letter_with_no_content_never_replays_what_has_taken_its_place(world):
    world.start_worker()
    world.kafka.append(origin := (world.topic("inbox"), 0), None, None)
    entries = world.kafka.log(origin).entries
    entries[0] = Oversized(*origin, 0, 0, None, None, ()), entries[0][1]
    world.run_until_idle()

    world.kafka.delete_topic(origin[0])
    world.open_topics()
    world.kafka.append(origin, None, json.dumps(POISON).encode())
    complaints = []
    assert replay_dead_letters(world.settings, world.kafka, list(Reason), complaints.append) == Replayed(unsent=1)
    assert "the original has expired" in complaints[0]
