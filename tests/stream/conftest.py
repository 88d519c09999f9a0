import pytest

from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.svm import SvmTagger
from dfutag.training.svm import SvmOptions, train_svm
from tests.support.samples import dialog_corpus
from tests.support.simulation import Clock, World


@pytest.fixture(scope="session")
def small_pipeline():
    """Quick to run, and its acts still turn on the history."""
    bundle = train_svm(dialog_corpus(), "small", SvmOptions(search="none", templates={"words1", "act1"})).bundle
    return Pipeline(dict.fromkeys(("email", "turn"), SvmTagger(bundle, TaggingSettings())))


@pytest.fixture
def clock(monkeypatch):
    return Clock().rule(monkeypatch)


@pytest.fixture
def world(clock, small_pipeline):
    made = World(clock, small_pipeline)
    made.topics = made.open_topics()
    return made
