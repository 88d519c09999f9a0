"""The worker end to end: the same units as offline, whatever the batches, restarts and producers."""

import json
from collections import Counter
from contextlib import closing

import pytest
from kafka import KafkaProducer

from dfutag.intake.mailboxes import split_mbox
from dfutag.intake.raw_mail import parse_message
from dfutag.mail.threads import parent_of
from dfutag.schemas.events import Turn, encode_event
from dfutag.training.corpora import read_corpus
from dfutag.training.evaluation import events_of
from tests.support.rig import await_metric, offline, total
from tests.support.samples import as_jsonl, mail, traffic


@pytest.mark.usefixtures("either_client")
@pytest.mark.parametrize("batch_records", [1, 17, 5000])
def test_output_equals_offline_whatever_the_batch_size(rig, batch_records):
    events = traffic(100 if batch_records == 1 else 600, threads=12)
    rig.create_topics()
    rig.send(events)
    with rig.worker_in_process(batch_records=batch_records):
        rig.assert_output_is(offline(events))


@pytest.mark.usefixtures("either_client")
def test_send_run_and_tail_equal_tag_across_a_restart_in_mid_thread(rig):
    events = traffic(600)
    expected = [json.loads(line) for line in rig.cli("tag", "-", stdin=as_jsonl(events)).stdout.splitlines()]
    assert offline(events[:300]) + offline(events[300:]) != expected, "the test must notice lost state"

    assert rig.cli("send", "-", stdin=as_jsonl(events[:300])).returncode == 0
    first = rig.start_worker().await_ready()
    rig.values("units", len(offline(events[:300])))
    first.stop()
    rig.send(events[300:])
    rig.start_worker()
    rig.assert_output_is(expected)

    tailed = rig.cli("tail", "--no-follow").stdout.splitlines()
    assert sorted(tailed) == sorted(record.value().decode() for record in rig.records("units"))
    assert all(record.key().decode() == json.loads(record.value())["thread_id"] for record in rig.records("units"))


def test_counters_equal_what_was_published_and_hold_no_text(rig):
    events = traffic(400)
    events.append({"type": "turn", "thread_id": "bot", "units": [{"text": "Hm.", "act": "private-words"}]})
    expected = offline(events)
    worker = rig.start_worker().await_ready()
    rig.send(events)
    rig.assert_output_is(expected)
    await_metric(worker, "dfutag_units_total", len(expected))
    await_metric(worker, "dfutag_confidence_count", sum(u["decided_by"] not in ("given", "empty") for u in expected))
    await_metric(worker, "dfutag_decisions_total", len(expected))

    metrics = worker.metrics()
    for (model, act), count in Counter((unit["model"], unit["act"]) for unit in expected[:-1]).items():
        assert total(metrics, "dfutag_units_total", model=model, act=act) == count
    tagged = Counter(unit["type"] for unit in expected if unit["unit_index"] == 0)
    assert {kind: total(metrics, "dfutag_events_total", type=kind) for kind in tagged} == tagged
    assert total(metrics, "dfutag_duplicates_total") == len(events) - tagged.total() > 0
    for how, count in Counter(unit["decided_by"] for unit in expected).items():
        assert total(metrics, "dfutag_decisions_total", decided_by=how) == count
    predicted = [unit["confidence"] for unit in expected if unit["decided_by"] not in ("given", "empty")]
    assert total(metrics, "dfutag_confidence_sum") == pytest.approx(sum(predicted))
    assert total(metrics, "dfutag_confidence_bucket", le="0.5") == sum(value <= 0.5 for value in predicted)
    assert total(metrics, "dfutag_overt_power_total") == sum(bool(unit["overt_power"]) for unit in expected) > 0
    assert total(metrics, "dfutag_latency_seconds_count") == len(events)
    assert total(metrics, "dfutag_threads") > 30
    assert "private-words" not in worker.get("/metrics")[1]
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
    assert worker.get("/readyz")[1] == "running\n"
    assert all(json.loads(line)["level"] == "INFO" for line in worker.log().splitlines())


@pytest.mark.usefixtures("either_client")
def test_inbox_joins_raw_mail_and_unkeyed_json_into_threads(rig):
    reply_first = mail("> Please sign the form.\n\nI will.\n", Message_ID="<b@x>", References="<a@x>")
    parent = mail("Please sign the form.\n", attachment=b"\0" * 25_000_000, Message_ID="<a@x>")
    turn = json.dumps({"type": "turn", "thread_id": "call", "text": "Hello."}).encode()
    messages = [reply_first, parent, turn, mail("No id at all.\n")]
    rig.create_topics()
    rig.send_records("inbox", [("one partition", message) for message in messages])
    with rig.worker_in_process() as worker:
        rig.assert_output_is(offline(messages))
    assert worker.metric("dfutag_routed_total", source="inbox") == 4
    assert [unit["thread_id"] for unit in offline(messages)][:2] == ["<a@x>", "<a@x>"]
    assert max(len(record.value()) for record in rig.records("routed")) < 1000


def test_records_under_the_wrong_key_or_partitioner_are_routed_and_counted(rig):
    events = traffic(300)
    unkeyed = [{"type": "turn", "thread_id": "loose", "text": f"Turn {number}."} for number in range(5)]
    rig.create_topics()
    rig.send(events, partitioner="consistent_random")
    rig.send_records("events", [("not its thread", json.dumps(event)) for event in unkeyed])
    with rig.worker_in_process() as worker:
        rig.assert_output_is(offline(events + unkeyed))
    assert 100 < worker.metric("dfutag_routed_total", source="misplaced") < 300


@pytest.mark.apache_kafka("does not decompress every codec")
@pytest.mark.usefixtures("either_client")
def test_input_in_every_codec_is_read(rig):
    events = traffic(400)
    rig.create_topics()
    for number, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        rig.send(events[100 * number : 100 * (number + 1)], **{"compression.type": codec, "linger.ms": 200})
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))


@pytest.mark.usefixtures("either_client")
def test_aborted_input_is_never_tagged(rig):
    events = traffic(60)
    rig.create_topics()
    upstream = rig.producer(**{"transactional.id": rig.prefix + "-upstream"})
    upstream.init_transactions(30)
    for batch, end in ((events[:30], upstream.abort_transaction), (events[30:], upstream.commit_transaction)):
        upstream.begin_transaction()
        rig.send(batch, **{"transactional.id": rig.prefix + "-upstream"})
        end(30)
    with rig.worker_in_process():
        rig.assert_output_is(offline(events[30:]))


def test_units_topic_may_have_its_own_name_and_partition_count(rig):
    rig.defaults["units_topic"] = rig.topic("elsewhere")
    rig.create_topic("elsewhere", partitions=5)
    rig.create_topics()
    rig.send(events := traffic(200))
    with rig.worker_in_process():
        rig.values("elsewhere", len(offline(events)))
    partitions = {(record.key(), record.partition()) for record in rig.records("elsewhere")}
    assert len(partitions) == len(dict(partitions))
    assert {*dict(partitions).values()} == {0, 1, 2, 3, 4}


def test_the_test_splits_come_out_labelled(rig, data):
    events = []
    for folder, kind in (("swda", "turn"), ("email-acts", "email")):
        some = (json.loads(encode_event(event)) for event in events_of(read_corpus(data / folder, "test"), kind))
        events += [event | {"thread_id": f"{kind}-{event['thread_id']}"} for event in some]
    rig.create_topics()
    rig.send(events)
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))


def test_real_list_mail_goes_from_inbox_to_units_and_replies_join_their_parents(rig, data):
    messages = []
    for path in sorted((data / "mailboxes").glob("*.mbox")):
        with path.open("rb") as file:
            messages += split_mbox(file)
    rig.create_topics()
    rig.send_records("inbox", [("in order", message) for message in messages])
    with rig.worker_in_process() as worker:
        rig.assert_output_is(expected := offline(messages))
    assert worker.metric("dfutag_dead_letters_total") == 0
    threads = {unit["message_id"]: unit["thread_id"] for unit in expected if unit["message_id"]}
    replies = [email for email in map(parse_message, messages) if parent_of(email) in threads]
    assert len(replies) > 250
    assert sum(threads[email.message_id] == threads[parent_of(email)] for email in replies) >= 0.98 * len(replies)


@pytest.mark.apache_kafka("drops headers")
@pytest.mark.usefixtures("either_client")
def test_a_topic_can_have_a_decoder_of_its_own_which_sees_the_headers(rig):
    def spoken_line(value, headers):
        return Turn(thread_id=dict(headers)["call"].decode(), text=value.decode())

    lines = ["Did you sign it?", "Yeah."]
    rig.create_topics()
    rig.send_records("inbox", [("in order", line, ("call", b"7"), ("trace", b"abc")) for line in lines])
    with rig.worker_in_process(decoders={rig.topic("inbox"): spoken_line}):
        rig.assert_output_is(offline([{"type": "turn", "thread_id": "7", "text": line} for line in lines]))
    assert [record.headers() for record in rig.records("routed")] == [[("call", b"7"), ("trace", b"abc")]] * 2


@pytest.mark.apache_kafka("drops headers")
@pytest.mark.usefixtures("either_client")
def test_no_header_keeps_a_record_from_being_tagged(rig):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    events = [{"type": "turn", "thread_id": "call", "text": text} for text in ("One.", "Two.")]
    rig.create_topics()
    with closing(KafkaProducer(bootstrap_servers=rig.address)) as producer:
        for event, headers in zip(events, ([(Latin1("café"), b"")], [("many", b"")] * 50_000), strict=True):
            producer.send(rig.topic("inbox"), json.dumps(event).encode(), b"in order", headers).get(30)
    with rig.worker_in_process():
        rig.assert_output_is(offline(events))
    assert len(rig.records("routed")[1].headers()) == 1_000
