"""Which model tags, under which rule, and what it is called."""

import pytest

import dfutag
from dfutag.models import load_bundle
from dfutag.schemas.manifest import MemoryOptions
from dfutag.training.memory import train_memory
from tests.support.samples import dialog_corpus

BOTH = [{"type": "email", "text": "Please sign."}, {"type": "turn", "thread_id": "a", "text": "Hello."}]


def names(**settings):
    return [unit.model for unit in dfutag.Tagger(**settings).tag(BOTH)]


def test_a_models_name_changes_with_its_own_rule_and_with_nothing_else():
    email, turn = shipped = names()
    assert shipped == [load_bundle("email").version, load_bundle("swda").version]
    assert names(system="dac-cmp", order=load_bundle("email").manifest.order[:1], thresholds={"INFORM": 0.5}) == shipped

    rules = [{"thresholds": {"COMMIT": 0.3}}, {"thresholds": {"COMMIT": 0.31}}, {"order": ["INFORM"]}]
    emails, turns = zip(*(names(**rule) for rule in rules), strict=True)
    assert len({email, *emails, names(system="dac")[0]}) == 5
    assert {*turns} == {turn}
    assert names(thresholds="COMMIT=0.3,INFORM=0.4") == names(thresholds="INFORM=0.4,COMMIT=0.3")


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    train_memory(dialog_corpus(5), "mine", MemoryOptions()).save(folder := tmp_path_factory.mktemp("memory"))
    return folder


@pytest.mark.parametrize("setting", [{"system": "bas"}, {"order": ["qy"]}, {"thresholds": {"qy": 0.3, "COMMIT": 0.3}}])
def test_a_memory_model_refuses_a_setting_that_it_would_ignore(memory, setting):
    with pytest.raises(dfutag.DfutagError, match=f"memory model.*ignore the setting {next(iter(setting))}"):
        dfutag.Tagger(turn_model=memory, **setting)


@pytest.mark.parametrize("setting", [{"thresholds": {"COMMIT": 0.3}}, {"system": "dac", "email_model": "email"}])
def test_a_setting_that_is_plainly_for_the_other_model_is_taken(memory, setting):
    assert names(turn_model=memory, **setting)[0] != names()[0]
