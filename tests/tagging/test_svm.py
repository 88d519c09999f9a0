"""The folded weight matrix, the features and the rules, each against its slow and obvious version."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest
from scipy.sparse import diags_array
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.batch import RUN, Batch, Messages
from dfutag.tagging.features import TEMPLATES, features_of
from dfutag.tagging.rules import Rule
from dfutag.tagging.svm import SvmTagger
from dfutag.text.lexicon import Lexicon
from dfutag.training import classifier
from dfutag.training.examples import batch_of
from dfutag.training.svm import SvmOptions, train_svm
from tests.support.samples import email_corpus


class ScaledSvm(LinearSVC):
    """Training's SVM as one scikit-learn estimator, so that scikit-learn can calibrate it."""

    def fit(self, matrix, is_act):
        scales = diags_array(classifier.feature_scales(matrix, is_act > 0).astype(float))
        self.steps_ = make_pipeline(FunctionTransformer(lambda rows: rows @ scales), classifier.make_svm(matrix))
        self.classes_ = self.steps_.fit(matrix, is_act).classes_
        return self

    def decision_function(self, matrix):
        return self.steps_.decision_function(matrix)


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_folded_scores_equal_scikit_learns_calibrated_probabilities():
    trained = train_svm(email_corpus(150, noise=0.15), "mine", SvmOptions(search="quick"))
    manifest, design = trained.bundle.manifest, trained.design
    batch = batch_of(email_corpus(20, seed=1), uses_speakers=False)
    _, scores = SvmTagger(trained.bundle, TaggingSettings()).score(batch)
    unseen = design.matrix_for(batch, TEMPLATES)
    for number, act in enumerate(manifest.acts):
        columns = design.columns(manifest.templates[act])
        calibrated = CalibratedClassifierCV(ScaledSvm(), cv=PredefinedSplit(trained.folds), ensemble=False)
        calibrated.fit(design.matrix[:, columns], trained.examples.labels == number)
        expected = calibrated.predict_proba(unseen[:, columns])[:, 1]
        assert expected.max() > 0.5 > expected.min()
        np.testing.assert_allclose(expit(scores[:, number]), expected, atol=0.01)


def batch_from(*messages):
    speakers, texts = zip(*messages, strict=True)
    places = range(len(messages))
    follows = [None, *places[:-1]]
    return Batch(Messages([*chain(*texts)], [*map(len, texts)], places, speakers, follows, {}), Lexicon())


def named(template, batch):
    units, parts = features_of(template, batch)
    spell = batch.tokens.spellings.get
    rows = np.array(parts, np.uint64).T.tolist()
    return [(unit, " ".join(spell(part, str(part)) for part in row)) for unit, row in zip(units, rows, strict=True)]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
def test_ngrams_stay_within_their_unit(size):
    texts = ["a b c d e", "", "f", "g g g"]
    padded = [["<s>", *text.split(), "</s>"] for text in texts]
    expected = [(n, " ".join(w[i : i + size])) for n, w in enumerate(padded) for i in range(len(w) - size + 1)]
    assert named(f"words{size}", batch_from((1, texts))) == expected


@pytest.mark.parametrize(
    ("template", "feature"),
    [
        ("first_lemma", "bo"),
        ("last_lemma", "report"),
        ("last_tag", "NNS"),
        ("modals", "1"),
        ("question_mark", "1"),
        ("first_verb", "send"),
        ("first_verb_position", "5 VB"),
        ("mixed4", "could you VB the"),
        ("main_words", "could you"),
        ("cue_pair", "could ?"),
        ("skeleton2", "you send"),
    ],
)
def test_features_say_what_their_names_do(template, feature):
    assert (1, feature) in named(template, batch_from((1, ["Hello.", "Bo, could you send the reports?"])))


def test_runs_count_the_units_since_the_speaker_changed():
    batch = batch_from((1, ["a", "b"]), (1, ["c"]), (2, ["d"] * 300), (1, ["e"]))
    assert batch.own[RUN].tolist() == [0, 1, 2, *range(256), *[255] * 44, 0]


@pytest.mark.parametrize("system", ["bas", "dac", "dac-mp", "dac-cmp"])
def test_each_system_follows_the_paper(system):
    acts, order, thresholds = ["a", "b", "c", "d"], ["c", "a", "d", "b"], {"a": 0.3}
    probabilities = np.random.default_rng(0).random((500, 4)) ** 2

    def obvious(row):
        by_act = dict(zip(acts, row, strict=True))
        fired = [act for act in order if by_act[act] > thresholds.get(act, 0.5)]
        if system == "dac-mp":
            return "c" if "c" in fired else max("abd", key=by_act.get)
        return fired[0] if system == "dac-cmp" and fired else max(acts, key=by_act.get)

    chosen = [acts[act] for act in Rule.of(system, acts, order, thresholds).choose(logit(probabilities))]
    assert chosen == [obvious(row) for row in probabilities]
    assert len(Counter(chosen)) == 4
