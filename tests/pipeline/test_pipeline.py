"""The contract of events and units, through the Python API."""

import codecs
import gc
import json
import random
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfutag
from dfutag.intake.json_events import event_from
from dfutag.models import Models
from dfutag.pipeline.pipeline import Pipeline, latest_states
from dfutag.schemas.state import decode_state, encode_state
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.schemas.units import encode_unit
from tests.support.samples import mail, traffic


def turn(text, **fields):
    return {"type": "turn", "thread_id": "call", "text": text} | fields


def email(text, **fields):
    return {"type": "email", "thread_id": "t", "text": text} | fields


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(Models(TaggingSettings()))


def run_in_batches(pipeline, events, sizes):
    """As the worker does it: state goes through its stored form between batches."""
    stored, units, events = {}, [], [event_from(event) for event in events]
    while events:
        size = next(sizes)
        tagged = pipeline.tag(events[:size], {thread: decode_state(state) for thread, state in stored.items()})
        units += [encode_unit(unit) for outcome in tagged if outcome for unit in outcome.units]
        stored |= {thread: encode_state(state) for thread, state in latest_states(tagged).items()}
        events = events[size:]
    return units, stored


@pytest.mark.parametrize("seed", range(6))
def test_units_and_states_do_not_depend_on_batch_boundaries(pipeline, seed):
    rng, events = random.Random(seed), traffic(400, threads=(1, 2, 9, 9, 30, 200)[seed], seed=seed)
    events += [event | {"thread_id": "mixed"} for event in traffic(60, threads=16, seed=seed)]
    whole = run_in_batches(pipeline, events, iter([len(events)]))
    assert run_in_batches(pipeline, events, iter(lambda: 1, 0)) == whole
    assert run_in_batches(pipeline, events, iter(lambda: rng.randint(1, 40), 0)) == whole


def test_a_unit_has_the_fields_of_the_contract(tagger):
    event = email("Hi Bo,\n\nPlease sign the form.\n", message_id="<b@example.com>", sender="ana@example.com")
    event |= {"metadata": {"tenant": 2**70}, "timestamp": "2027-01-31T09:30:00+01:00", "unknown": "is ignored"}
    unit = json.loads(encode_unit(tagger.tag(event)[1]))
    assert 0.5 < unit.pop("confidence") <= 1
    assert unit.pop("model").startswith("email@")
    assert unit.pop("id")
    assert unit == {
        "schema_version": 1,
        "type": "email",
        "timestamp": "2027-01-31T09:30:00+01:00",
        "thread_id": "t",
        "message_id": "<b@example.com>",
        "message_index": 0,
        "unit_index": 1,
        "unit_count": 2,
        "speaker": "ana@example.com",
        "text": "Please sign the form.",
        "start": 8,
        "end": 29,
        "act": "REQUEST_ACTION",
        "act_name": "Request for action",
        "decided_by": "cascade",
        "previous_act": "CONVENTIONAL",
        "overt_power": False,
        "metadata": {"tenant": 2**70},
    }


def test_the_same_words_get_another_act_after_another_history(tagger):
    answers = tagger.tag([turn("Do you have any pets?", speaker="A"), turn("Yeah.", speaker="B")])
    listens = tagger.tag([turn("We moved to the coast last year.", speaker="A"), turn("Yeah.", speaker="B")])
    assert (answers[-1].act, listens[-1].act) == ("ny", "b")


def test_given_units_are_tagged_as_given_and_a_given_act_enters_the_history(tagger):
    said = {"type": "turn", "thread_id": "call", "speaker": "bot"}
    units = tagger.tag([said | {"units": ["One. Two.", "", {"text": "You have pets.", "act": "qy"}]}, turn("Yes.")])
    assert [(unit.text, unit.start) for unit in units[:3]] == [
        ("One. Two.", None),
        ("", None),
        ("You have pets.", None),
    ]
    assert (units[2].act, units[2].decided_by, units[3].previous_act, units[3].act) == ("qy", "given", "qy", "ny")


@pytest.mark.parametrize(
    "silence",
    [turn(""), turn(" \n"), turn(None, units=[]), email("> Please sign.", subject="Sign"), email("", subject="Fwd: x")],
)
def test_an_event_with_nothing_to_tag_still_gets_one_record(tagger, silence):
    [unit] = tagger.tag(silence)
    assert (unit.act, unit.text, unit.unit_count, unit.unit_index) == ("NONE", "", 0, 0)


def test_a_new_message_with_an_empty_body_has_its_subject_tagged(tagger):
    [unit] = tagger.tag(mail("\nSent from my iPhone\n", Subject="Please call the bank"))
    assert (unit.text, unit.act, unit.start) == ("Please call the bank", "REQUEST_ACTION", None)


def test_a_duplicate_has_the_id_and_content_of_one_of_the_last_32_messages(tagger):
    first = turn("Hello.", message_id="1")
    [original] = tagger.tag(first)
    assert tagger.tag([first, first]) == []
    assert tagger.tag(first | {"text": "Other words."})[0].id != original.id
    assert len({unit.id for unit in tagger.tag([turn("No id.")] * 30)}) == 30
    assert tagger.tag(first) == []
    tagger.tag(turn("The first message now leaves the window."))
    assert tagger.tag(first)[0].id == original.id


def test_the_same_mail_with_other_line_endings_or_subject_is_a_duplicate(tagger):
    raw = mail("Please sign.\nThanks.\n", Message_ID="<a@x>")
    assert len(tagger.tag([raw, raw.replace(b"\n", b"\r\n").replace(b"Budget", b"[list] Budget")])) == 2


def test_after_end_of_thread_a_thread_starts_afresh(tagger):
    units = tagger.tag([turn("Hello."), turn("Bye.", end_of_thread=True), turn("Hello.")])
    assert [(unit.message_index, unit.previous_act is None) for unit in units] == [(0, True), (1, False), (0, True)]


def test_the_messages_of_an_ended_thread_are_still_known_as_duplicates(tagger):
    call = [turn("Did you sign it?", message_id="1"), turn("Yeah.", message_id="2", end_of_thread=True)]
    assert len(tagger.tag([*call, call[1]])) == 2
    assert tagger.tag(call[1]) == tagger.tag(call) == []
    assert [unit.message_index for unit in tagger.tag(turn("Hello again.", message_id="3"))] == [0]
    assert tagger.tag(call[1]) == []


def test_a_reply_follows_the_message_that_it_answers_if_that_is_among_the_last_32(tagger):
    def previous_act(parent):
        return tagger.tag(email("Thanks.", in_reply_to=parent))[0].previous_act

    tagger.tag([email("Where is the file?", message_id="a@x"), email("I will send it.", message_id="<b@x>")])
    assert previous_act("<a@x>") == "REQUEST_INFORMATION"
    assert previous_act("b@x") == "COMMIT"
    assert previous_act("<not-yet-here@x>") == "CONVENTIONAL"
    tagger.tag([email("The sky is blue.")] * 32)
    assert previous_act("<a@x>") == "INFORM"


def test_the_email_model_does_not_use_the_senders_that_its_corpus_lacked(tagger):
    texts = ["Can you send it?", "Yes.", "Today."]
    one = tagger.tag([email(text, sender="ana", thread_id="one") for text in texts])
    many = tagger.tag([email(text, sender=text, thread_id="many") for text in texts])
    assert [unit.confidence for unit in one] == [unit.confidence for unit in many]


def test_one_endless_thread_stays_a_constant_size(pipeline):
    def size(count):
        events = [
            email("Hello.", message_id=f"<{n}>") if n % 2 else turn("Hello.", thread_id="t") for n in range(count)
        ]
        return len(run_in_batches(pipeline, events, iter(lambda: 500, 0))[1]["t"])

    assert size(3000) < size(100) + 40 < 5000


def test_when_one_message_is_rejected_no_thread_changes(tagger):
    with pytest.raises(dfutag.Rejected, match="10,001 units; the limit is 10,000"):
        tagger.tag([turn("Hello.")] * 2500 + [turn("Go. " * 10_001)])
    assert tagger.tag(turn("Hello."))[0].message_index == 0


def test_a_lower_threshold_finds_more_of_its_act():
    events = traffic(400, threads=1)
    found = [
        sum(unit.act == "COMMIT" for unit in dfutag.Tagger(thresholds={"COMMIT": threshold}).tag(events))
        for threshold in (0.001, 0.5)
    ]
    assert found[0] > found[1] > 0
    with pytest.raises(dfutag.DfutagError, match="No model has the act COMIT"):
        dfutag.Tagger(thresholds={"COMIT": 0.3})


def test_the_garbage_collector_stays_on_while_messages_are_tagged(tagger):
    seen = []

    class Watched(UserDict):
        def __getitem__(self, name):
            seen.append(gc.isenabled())
            return super().__getitem__(name)

    tagger.tag(Watched(turn("Hello.")))
    assert seen
    assert all(seen)


def test_threads_may_share_a_tagger(tagger):
    calls = [[event | {"thread_id": f"t{n}"} for event in traffic(200, seed=n)] for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(tagger.tag, calls))
    assert together == list(map(dfutag.Tagger().tag, calls))


AWKWARD = st.lists(
    st.sampled_from(
        [
            *"\n\n\n  .?!,>-:\t\r\xa0é😀。\u2028\x1c",
            "Yeah",
            "Hi Bo",
            "-- ",
            "From: a@b",
            "Thanks",
            "e.g.",
            "1. ",
            "and I",
        ]
    )
    | st.text(max_size=8),
    max_size=40,
).map("".join)


@given(text=AWKWARD, kind=st.sampled_from(["turn", "email", "html"]))
def test_offsets_slice_back_to_the_text_in_order(_tagger, text, kind):
    event = dfutag.read_event(email(None, html=text) if kind == "html" else turn(text, type=kind))
    body, reached = text if kind == "turn" else dfutag.body_of(event), 0
    for unit in _tagger.tag(event):
        if unit.unit_count:
            assert body[unit.start : unit.end] == unit.text == unit.text.strip() != ""
            assert unit.start >= reached
            reached = unit.end


@given(st.binary(max_size=200) | st.builds(bytes.__add__, st.sampled_from([b"Subject: ", b'{"type":']), st.binary()))
def test_any_bytes_give_units_or_a_named_error(_tagger, record):
    """Any other exception would be a fault of ours, and fails the test."""
    try:
        assert _tagger.tag(record)
    except dfutag.Rejected as rejected:
        is_json = record.removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"{", b"[")
        assert rejected.reason in (("invalid_json", "invalid_event") if is_json else ("invalid_mail",))
        assert rejected.detail


@given(st.data())
def test_damaged_mail_gives_units_or_a_named_error(_tagger, data):
    raw = bytearray(mail("Señor,\n> old\nPlease sign.\n", attachment=b"data", Date="Mon, 1 Feb 2027 10:00:00 +0100"))
    for place, byte in data.draw(st.lists(st.tuples(st.integers(0, len(raw) - 1), st.integers(0, 255)), max_size=8)):
        raw[place] = byte
    try:
        assert all(encode_unit(unit) for unit in _tagger.tag(bytes(raw)))
    except dfutag.Rejected as rejected:
        assert rejected.reason in ("invalid_mail", "invalid_json")


def test_only_so_many_ended_threads_are_remembered(tagger, monkeypatch):
    monkeypatch.setattr("dfutag.api.ENDED_THREADS", 2)
    endings = [turn("Bye.", thread_id=name, message_id="1", end_of_thread=True) for name in "abc"]
    tagger.tag(endings)
    assert [unit.thread_id for unit in tagger.tag(endings)] == ["a"]
