from importlib.resources import files

import pytest

from dfutag.models import Models, load_bundle
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.bundle import SHIPPED
from dfutag.training.corpora import read_corpus
from dfutag.training.evaluation import evaluate
from dfutag.training.examples import as_recognised


@pytest.mark.parametrize("name", SHIPPED)
def test_a_bundle_is_small_and_its_card_is_of_this_version(name):
    folder = files("dfutag_models") / name
    assert (folder / "arrays.npz").stat().st_size < 15e6
    assert load_bundle(name).version in (folder / "README.md").read_text()


def test_email_floors(data):
    result = evaluate(read_corpus(data / "email-acts", "test"), Models(TaggingSettings())["email"], "email")
    assert result.accuracy >= 0.865
    assert result.acts["REQUEST_ACTION"].f1 >= 0.66
    assert result.calibration.expected_error <= 0.03


def test_switchboard_floors(data):
    corpus = read_corpus(data / "swda", "test")
    result = evaluate(corpus, Models(TaggingSettings())["turn"], "turn")
    assert result.accuracy >= 0.745
    assert result.calibration.expected_error <= 0.03
    assert evaluate([*map(as_recognised, corpus)], Models(TaggingSettings())["turn"], "turn").accuracy >= 0.74
