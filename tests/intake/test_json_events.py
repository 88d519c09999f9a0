import json
from datetime import UTC, datetime

import pytest

from dfutag import Rejected
from dfutag.intake.json_events import parse_event
from dfutag.schemas.events import encode_event

TURN = {"type": "turn", "thread_id": "7", "text": "Hello."}


def parse(**fields):
    return parse_event(json.dumps(TURN | fields).encode())


@pytest.mark.parametrize(
    "record",
    [
        b'\xef\xbb\xbf{"type": "turn", "thread_id": "7", "text": "Hello."}\r\n',
        b'{"Type": "TURN", "Thread_ID": "7", "Text": "Hello."}',
        b'{"type": "turn", "thread_id": 7, "text": "Hello.", "units": null, "metadata": null, "timestamp": ""}',
        b'{"type": "turn", "thread_id": 7.0, "text": "Hello."}',
    ],
)
def test_other_spellings_give_the_same_event(record):
    assert parse_event(record) == parse()


@pytest.mark.parametrize("kind", ["email", "EMAIL"])
def test_a_fields_letter_case_never_matters_whatever_the_other_fields_are(kind):
    event = parse_event(json.dumps({"type": kind, "Thread_ID": "7", "text": "Hello."}).encode())
    assert event.thread_id == "7"


def test_the_documented_spelling_wins_and_two_others_must_agree():
    assert parse(Thread_ID="8") == parse()
    with pytest.raises(Rejected, match="speaker: given twice"):
        parse(Speaker="A", SPEAKER="B")


@pytest.mark.parametrize(
    "spelling",
    [
        *("2027-01-31T09:30:00Z", "2027-01-31 10:30:00+01:00", "2027/01/31 09:30 UTC", 1801387800, 1801387800000),
        *("Sun, 31 Jan 2027 04:30:00 EST", "31/01/2027 09:30 +0000", "January 31, 2027 9:30 AM GMT"),
    ],
)
def test_a_date_with_one_meaning_is_read(spelling):
    event = parse(timestamp=spelling)
    assert event.timestamp == datetime(2027, 1, 31, 9, 30, tzinfo=UTC)
    assert parse_event(encode_event(event)) == event


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        ({"type": "secret"}, "invalid_event", 'type: must be "email" or "turn"'),
        ({"thread_id": ""}, "invalid_event", "thread_id"),
        ({"text": None}, "invalid_event", "either text or units"),
        ({"units": ["secret"]}, "invalid_event", "either text or units"),
        ({"text": ["secret"]}, "invalid_event", "text: Input should be a valid string"),
        ({"text": "\ud800"}, "invalid_json", "not UTF-8 JSON"),
        ({"timestamp": "01/02/2027"}, "invalid_event", "day and month could be swapped"),
        ({"timestamp": "9:30"}, "invalid_event", "incomplete"),
        ({"timestamp": "31 Jan 2027 09:30 IST"}, "invalid_event", "time zone"),
        ({"metadata": {"secret": "x" * 8200}}, "over_limit", "8,192 bytes"),
        ({"thread_id": "secret" * 400}, "over_limit", "2000 characters"),
    ],
)
def test_an_invalid_event_is_rejected_with_its_cause_and_without_its_text(fields, reason, words):
    with pytest.raises(Rejected, match=words) as rejected:
        parse(**fields)
    assert rejected.value.reason == reason
    assert "secret" not in rejected.value.detail


def test_only_the_known_fields_count_against_their_limit():
    bulk = "A" * 30_000_000
    assert parse(attachments=[bulk], Speaker="B") == parse(speaker="B")
    with pytest.raises(Rejected, match="bytes in an event's known fields"):
        parse(Metadata={"m": bulk})
    with pytest.raises(Rejected, match="a field's name is over the limit"):
        parse(**{bulk: 1})
    with pytest.raises(Rejected, match="not UTF-8 JSON"):
        parse_event(json.dumps(TURN | {"other": bulk}).encode()[:-1])
