"""One binary linear SVM, and Platt's calibration of its margins."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from dfutag.text.symbols import Indices

Flags = NDArray[np.bool_]
Vector = NDArray[np.floating[Any]]

_FEWEST_TO_CALIBRATE = 8
_USUAL_SIGMOID = (4.0, 0.0)


def feature_scales(matrix: csr_array, is_act: Flags) -> Vector:
    """Stretch the features that tell this act from the rest: the root of their log-count ratio (Wang and Manning)."""
    inside, outside = (matrix.T @ flags.astype(np.float32) + 1 for flags in (is_act, ~is_act))
    scales: Vector = np.sqrt(np.abs(np.log(inside / inside.sum() * outside.sum() / outside)))
    return scales


def make_svm(matrix: csr_array) -> LinearSVC:
    # The best cost falls with the squared length of a unit's vector and, more slowly, with the units in the corpus.
    cost = 2.0 / max(np.square(matrix.data).sum() / matrix.shape[0], 1) * (15_000 / matrix.shape[0]) ** 0.5
    # Held-out accuracy stops rising within ten passes; converging would take four times as long.
    return LinearSVC(C=float(cost), dual=True, tol=0.2, max_iter=10, random_state=0)


def fit_svm(matrix: csr_array, is_act: Flags) -> Vector:
    """The bias and then each feature's weight, with the scales folded in."""
    if is_act.all() or not is_act.any() or not matrix.nnz:
        return np.concatenate([[1.0 if is_act.mean() > 0.5 else -1.0], np.zeros(matrix.shape[1])])
    scales = feature_scales(matrix, is_act)
    scaled = csr_array(
        (matrix.data * scales.astype(float)[matrix.indices], matrix.indices, matrix.indptr), matrix.shape
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = make_svm(matrix).fit(scaled, is_act)
    return np.concatenate([svm.intercept_, svm.coef_[0] * scales])


def margins_of(matrix: csr_array, weights: Vector) -> Vector:
    margins: Vector = matrix @ weights[1:] + weights[0]
    return margins


def held_out_margins(matrix: csr_array, is_act: Flags, folds: Indices) -> Vector:
    """Each unit's margin from an SVM that never saw its fold."""
    margins = np.zeros(len(folds))
    for fold in np.unique(folds):
        held = folds == fold
        margins[held] = margins_of(matrix[held], fit_svm(matrix[~held], is_act[~held]))
    return margins


def fit_sigmoid(evidence: Vector, happened: Flags) -> Vector:
    """Logistic weights for the columns of `evidence` and then the intercept, fitted to Platt's softened targets."""
    hits, misses = happened.sum(), (~happened).sum()
    targets = np.where(happened, (hits + 1) / (hits + 2), 1 / (misses + 2))
    both_ways = np.concatenate([evidence, evidence]), np.repeat([True, False], len(happened))
    sigmoid = LogisticRegression(C=1e4, solver="newton-cholesky", tol=1e-8)
    with warnings.catch_warnings(action="ignore"):
        sigmoid.fit(*both_ways, sample_weight=np.concatenate([targets, 1 - targets]))
    return np.append(sigmoid.coef_[0], sigmoid.intercept_)


def fit_calibrated(matrix: csr_array, is_act: Flags, folds: Indices) -> tuple[Vector, Vector]:
    """Weights that give the act's log-odds, and each unit's log-odds when its fold was held out."""
    margins = held_out_margins(matrix, is_act, folds)
    slope, intercept = fit_sigmoid(margins[:, None], is_act)
    if slope <= 0 or is_act.sum() < _FEWEST_TO_CALIBRATE:
        slope, intercept = _USUAL_SIGMOID
    weights = fit_svm(matrix, is_act) * slope
    weights[0] += intercept
    return weights, margins * slope + intercept


def best_cut(scores: Vector, actual: Flags) -> tuple[float, float]:
    """The highest F1 that one threshold on the scores can give, and that threshold."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    f1 = 2 * actual[order].cumsum() / (np.arange(1, len(order) + 1) + actual.sum())
    f1[:-1] *= ranked[1:] < ranked[:-1]  # no threshold falls between equal scores
    best = f1.argmax()
    return float(f1[best]), float(ranked[best : best + 2].mean())
