import random

import numpy as np

from dfutag.schemas.corpus import LabelledThread, units_of
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.svm import SvmTagger
from dfutag.training.examples import batch_of, folds_of
from dfutag.training.scores import calibration
from dfutag.training.svm import SvmOptions, train_svm


def test_each_act_gets_the_features_that_reveal_it_and_bas_keeps_one_set():
    rng = random.Random(0)

    def unit(place):
        opening, act = (
            ("we send ", "VERBAL") if place and rng.random() < 0.3 else ("a big ", "OTHER" if place else "FIRST")
        )
        return {"text": opening + "dog " * rng.randint(1, 3), "act": act}

    corpus = [LabelledThread(thread_id=n, messages=[{"units": [*map(unit, range(5))]}]) for n in range(60)]
    bundle = train_svm(corpus, "mine", SvmOptions(search="full", categories=["verbal", "message"])).bundle
    templates = bundle.manifest.templates
    assert "unit_place" in templates["FIRST"]
    assert any(name.startswith("first_verb") for name in templates["VERBAL"])
    assert templates["FIRST"] != templates["VERBAL"] or templates["FIRST"] != bundle.manifest.shared_templates
    for system in ("bas", "dac"):
        acts = SvmTagger(bundle, TaggingSettings(system=system)).tag(batch_of(corpus, False)).acts
        assert [bundle.manifest.acts[act] for act in acts] == [unit.act for unit in units_of(corpus)]


def test_folds_never_divide_a_thread():
    threads = np.random.default_rng(0).integers(0, 50, 1000)
    folds = folds_of(threads, 5)
    assert len({*zip(threads, folds, strict=True)}) == 50
    assert {*folds} == {0, 1, 2, 3, 4}


def test_calibration_error_weighs_each_bin_by_its_units():
    confidences, right = np.array([0.95] * 8 + [0.25] * 2), np.array([True] * 6 + [False] * 4)
    assert np.isclose(calibration(confidences, right).expected_error, 0.8 * 0.2 + 0.2 * 0.25)
