import random

import numpy as np

from dfutag.papers import cascade_experiment
from dfutag.schemas.corpus import LabelledThread, units_of
from tests.support.samples import email_corpus


def test_cross_validation_learns_nothing_of_the_fold_that_it_scores():
    """Every unit has a word that only its thread has, and a label drawn for its thread: a leak would score 100%."""
    rng, acts = random.Random(0), cascade_experiment.ACTS
    words = ["".join(rng.choices("abcdefgh", k=9)) for _ in range(80)]
    corpus = [
        LabelledThread(thread_id=w, messages=[{"units": [{"text": w, "act": rng.choice(acts)}] * 4}]) for w in words
    ]
    predictions = cascade_experiment.cross_validate(corpus, "quick", with_power=False)
    assert all(np.mean(found == predictions.labels) < 0.45 for found in predictions.acts.values())


def test_a_sample_has_the_papers_size_and_skew():
    sample = units_of(cascade_experiment.paper_sized_sample(email_corpus(1000), seed=0))
    assert (len(sample), sum(unit.act == "REQUEST_ACTION" for unit in sample)) == (1406, 35)
