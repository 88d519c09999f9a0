"""What every learner must do."""

import json
from functools import cache

import numpy as np
import pytest

import dfutag
from dfutag import learners
from dfutag.models import Models, load_bundle
from dfutag.schemas.corpus import LabelledThread
from dfutag.schemas.errors import Rejected
from dfutag.schemas.events import Turn
from dfutag.schemas.manifest import MemoryOptions
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.training.evaluation import evaluate, events_of
from dfutag.training.examples import batch_of
from dfutag.training.memory import train_memory
from dfutag.training.svm import SvmOptions, train_svm
from tests.support.rig import offline
from tests.support.samples import dialog_corpus, email_corpus, traffic

LEARNERS = {
    "svm": lambda corpus: train_svm(corpus, "mine", SvmOptions(search="none")).bundle,
    "memory-set": lambda corpus: train_memory(corpus, "mine", MemoryOptions()),
    "memory-slots": lambda corpus: train_memory(corpus, "mine", MemoryOptions(bigrams="slots", k=1)),
}


@cache
def trained(learner):
    return LEARNERS[learner](dialog_corpus())


@pytest.fixture(params=LEARNERS)
def learner(request):
    return request.param


@pytest.fixture
def folder(learner, tmp_path):
    trained(learner).save(tmp_path)
    return tmp_path


def test_it_learns_to_use_its_own_history(folder):
    result = evaluate(dialog_corpus(10, seed=1), Models(TaggingSettings(turn_model=folder))["turn"], "turn")
    assert result.accuracy > 0.97
    assert result.calibration.expected_error < 0.1


def test_training_is_deterministic_and_saving_changes_nothing(learner, folder):
    assert LEARNERS[learner](dialog_corpus()).version == trained(learner).version == load_bundle(folder).version


def test_a_batch_equals_one_event_at_a_time(folder):
    events = [event for event in traffic(300, threads=5) if event["type"] == "turn"]
    one_by_one = dfutag.Tagger(turn_model=folder)
    assert [unit for event in events for unit in one_by_one.tag(event)] == dfutag.Tagger(turn_model=folder).tag(events)


def test_tagging_and_explaining_leave_the_batch_as_it_was(folder):
    tagger, batch = Models(TaggingSettings(turn_model=folder))["turn"], batch_of(dialog_corpus(2), uses_speakers=True)
    batch.nodes.flags.writeable = False
    assert len(tagger.tag(batch).acts) == len(list(tagger.explain(batch, 3))) == len(batch.units)


def test_the_suite_covers_every_learner():
    assert {trained(name).manifest.learner for name in LEARNERS} == learners.LEARNERS.keys()


def test_nothing_looks_ahead(folder):
    events = list(events_of(dialog_corpus(1, seed=2), "turn"))
    whole = dfutag.Tagger(turn_model=folder).tag(events)
    assert dfutag.Tagger(turn_model=folder).tag(events[:7]) == whole[:7]


def test_unknown_empty_and_huge_units_get_an_act(folder):
    event = Turn(thread_id="a", units=["", "zzz qqq", "…", "Did you send the report? " * 700])
    assert all(
        unit.act in ("sd", "qy", "b", "ny") and 0 <= unit.confidence <= 1
        for unit in dfutag.Tagger(turn_model=folder).tag(event)
    )


def test_a_message_may_have_as_many_units_as_its_model_allows_and_no_more(folder):
    most, tagger = Models(TaggingSettings(turn_model=folder))["turn"].most_units, dfutag.Tagger(turn_model=folder)
    assert len(tagger.tag(Turn(thread_id="a", units=["Yes."] * most))) == most
    with pytest.raises(Rejected, match=f"the limit is {most:,}"):
        tagger.tag(Turn(thread_id="a", text="Please sign. " * (most + 1)))


def test_an_act_with_one_example_trains(learner):
    rare = LabelledThread(thread_id="rare", messages=[{"units": [{"text": "Eureka!", "act": "RARE"}]}])
    assert "RARE" in LEARNERS[learner]([*email_corpus(20), rare]).manifest.acts


def test_a_bundle_holds_no_address_or_number(learner):
    text = "Call ana@example.com on 202-555-0100."
    corpus = [LabelledThread(thread_id=n, messages=[{"units": [{"text": text, "act": "A"}]}]) for n in "abc"]
    bundle = LEARNERS[learner](corpus + email_corpus(5))
    stored = b"".join(array.tobytes() for array in bundle.arrays.values()) + bundle.manifest.model_dump_json().encode()
    assert b"example.com" not in stored
    assert b"555-0100" not in stored


def test_the_worker_runs_it(folder, rig):
    events = traffic(80)
    rig.create_topics()
    rig.send(events)
    with rig.worker_in_process(turn_model=folder):
        rig.assert_output_is(offline(events, turn_model=folder))


@pytest.mark.parametrize("damage", ["later-format", "truncated", "pickle", "array-missing"])
def test_a_bundle_that_cannot_be_used_says_why(folder, damage):
    manifest = json.loads((folder / "manifest.json").read_text())
    if damage == "later-format":
        (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    elif damage == "truncated":
        (folder / "arrays.npz").write_bytes((folder / "arrays.npz").read_bytes()[:200])
    else:
        np.savez(folder / "arrays.npz", weights=np.array([print] if damage == "pickle" else [[1]]))
    words = {"later-format": "format 2", "array-missing": "do not fit"}.get(damage, "damaged")
    with pytest.raises(dfutag.DfutagError, match=words):
        dfutag.Tagger(turn_model=folder)
