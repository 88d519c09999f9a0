"""What is published or stored keeps its shape."""

import json
from pathlib import Path

import jsonschema
import pytest

import dfutag
from dfutag.intake.json_events import event_from
from dfutag.models import Models
from dfutag.pipeline.pipeline import Pipeline, latest_states
from dfutag.schema_files import exported
from dfutag.schemas.state import decode_state, encode_state
from dfutag.schemas.tagging_settings import TaggingSettings
from tests.support.rig import offline
from tests.support.samples import traffic

SCHEMAS = Path(__file__).parents[2] / "schemas"
RELEASED = Path(__file__).with_name("released")


def test_the_schema_files_are_current():
    assert {path.name: path.read_text() for path in SCHEMAS.iterdir()} == exported(), "run: make schemas"


def test_what_is_written_fits_its_schema():
    events = traffic(100)
    states = latest_states(Pipeline(Models(TaggingSettings())).tag(map(event_from, events), {})).values()
    written = {
        "event": events,
        "unit": offline(events),
        "thread-state": [json.loads(encode_state(s)) for s in states],
    }
    for name, records in written.items():
        validator = jsonschema.Draft202012Validator(json.loads(exported()[f"{name}.schema.json"]))
        for record in records:
            validator.validate(record)


def test_thread_state_in_format_1_carries_on_as_if_it_had_never_been_stored():
    before = [
        {
            "type": "email",
            "thread_id": "t",
            "message_id": "<a@x>",
            "units": [{"text": "Sign it.", "act": "REQUEST_ACTION"}],
        },
        {"type": "email", "thread_id": "t", "message_id": "<b@x>", "units": [{"text": "Done.", "act": "INFORM"}]},
        {"type": "turn", "thread_id": "t", "speaker": "A", "units": [{"text": "Do you?", "act": "qy"}]},
    ]
    after = [before[0], {"type": "turn", "thread_id": "t", "speaker": "B", "text": "Yes."}]
    after.append({"type": "email", "thread_id": "t", "in_reply_to": "<a@x>", "text": "I will."})
    pipeline, stored = Pipeline(Models(TaggingSettings())), decode_state((RELEASED / "state-1.json").read_bytes())
    resumed = pipeline.tag([*map(event_from, after)], {"t": stored})
    assert resumed == pipeline.tag([*map(event_from, before + after)], {})[len(before) :]
    assert resumed[0] is None


@pytest.mark.parametrize("name", ["svm-1", "memory-1"])
def test_a_bundle_in_format_1_still_tags_as_it_did(name):
    """These folders are never rebuilt. If this fails, a feature has changed its meaning under users' models."""
    expected = json.loads((RELEASED / name / "expected.json").read_text())
    units = dfutag.Tagger(email_model=RELEASED / name).tag(
        {"type": "email", "units": [text for text, _, _ in expected]}
    )
    assert [[unit.text, unit.act, unit.confidence] for unit in units] == expected
