"""Overt displays of power: one more binary SVM, which takes a unit's act as a feature beside its words."""

import numpy as np
from scipy.sparse import csr_array, hstack

from dfutag.text.symbols import Indices
from dfutag.training.classifier import Flags, Vector, best_cut, fit_svm, held_out_margins
from dfutag.training.search import ngrams

POWER_TEMPLATES = ngrams(["words", "mixed"], 2) | {
    *("first_tag", "first_lemma", "first_verb", "first_verb_position", "question_mark", "modals"),
    *("clause_word", "clause_words", "clause_shape", "clause_tag", "skeleton2", "skeleton3", "cue_pair"),
    *("main_class", "main_classes", "main_tag", "main_shape", "main_words"),
}


def fit_power(
    matrix: csr_array, acts: Indices, act_count: int, is_power: Flags, folds: Indices
) -> tuple[Vector, Vector]:
    """Weights (bias first) and an offset for each act; power is shown where their sum is above zero.

    The threshold is the one with the best held-out F1, since at one unit in fifty the SVM's own would miss most.
    """
    features = hstack([matrix, csr_array(np.eye(act_count, dtype=np.float32)[acts])], format="csr")
    weights = fit_svm(features, is_power)
    weights[0] -= best_cut(held_out_margins(features, is_power, folds), is_power)[1]
    return weights[:-act_count], weights[-act_count:]
