"""Trains an SVM bundle. The same corpus and options always give the same bundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from dfutag.schemas.corpus import Corpus
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.manifest import SvmManifest
from dfutag.schemas.tagging_settings import Order, System, Thresholds
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.features import NGRAM_SIZES
from dfutag.tagging.rules import Rule, Scores, standing
from dfutag.tagging.svm import WEIGHT_STEP
from dfutag.tagging.unit_features import HISTORY_TEMPLATES
from dfutag.text.symbols import Indices
from dfutag.training.classifier import Flags, Vector, fit_calibrated, fit_sigmoid, held_out_margins
from dfutag.training.design import Design
from dfutag.training.examples import Examples, as_recognised, examples_of, folds_of
from dfutag.training.overt_power import POWER_TEMPLATES, fit_power
from dfutag.training.parallel import in_parallel
from dfutag.training.search import CATEGORIES, Search, Templates, every_template, search_features

_FEWEST_POWER_EXAMPLES = 10


class SvmOptions(BaseModel, frozen=True):
    system: System = "dac-cmp"
    order: Order = []  # these acts go first; the rest follow, rarest first
    thresholds: Thresholds = {}
    search: Search = "quick"
    categories: Sequence[str] = CATEGORIES
    templates: Templates | None = None  # without a search: these, in place of the categories' own
    spoken_copies: bool = False


@dataclass(frozen=True)
class Fit:
    """The acts' calibrated SVMs."""

    weights: Vector  # (1 + features, acts), bias first
    held_out: Scores  # (units, acts)


@dataclass(frozen=True)
class Trained:
    """A bundle, with what experiments need to see of how it was made."""

    bundle: Bundle
    examples: Examples
    design: Design
    folds: Indices
    own: Fit
    shared: Fit


def train_svm(corpus: Corpus, name: str, options: SvmOptions) -> Trained:
    examples = examples_of([*corpus, *map(as_recognised, corpus)] if options.spoken_copies else corpus)
    acts, labels = examples.acts, examples.labels
    if unknown := {*options.order, *options.thresholds} - {*acts}:
        raise DfutagError(f"The corpus has no act {', '.join(sorted(unknown))}. Its acts: {', '.join(acts)}.")
    folds = folds_of(examples.threads, 5 if len(labels) < 50_000 else 3)
    has_power = examples.overt_power.sum() >= _FEWEST_POWER_EXAMPLES

    usual = options.templates or every_template(options.categories, 3)
    offered = usual if options.search == "none" else every_template(options.categories, max(NGRAM_SIZES))
    if usual & HISTORY_TEMPLATES:
        examples = _with_predicted_history(examples, usual - HISTORY_TEMPLATES)
    design = Design.of(examples.batch, offered | (POWER_TEMPLATES if has_power else frozenset()))

    own_sets, shared_set = [usual] * len(acts), usual
    if options.search != "none":
        search_folds = folds_of(examples.threads, 3, seed=1)
        found = search_features(design, labels, examples.threads, search_folds, options.search, options.categories)
        own_sets, shared_set = found
    differ = any(templates != shared_set for templates in own_sets)
    own = _fit_acts(design, own_sets, labels, folds)
    shared = _fit_acts(design, [shared_set] * len(acts), labels, folds) if differ else own

    rarest_first = [act for _, act in sorted(zip(examples.counts, acts, strict=True))]
    manifest = SvmManifest(
        name=name,
        acts=acts,
        counts=examples.counts,
        uses_speakers=examples.uses_speakers,
        system=options.system,
        order=list(dict.fromkeys([*options.order, *rarest_first])),
        thresholds=dict(options.thresholds),
        templates={act: sorted(templates) for act, templates in zip(acts, own_sets, strict=True)},
        shared_templates=sorted(shared_set) if differ else None,
        power_templates=sorted(POWER_TEMPLATES) if has_power else None,
    )
    rule = Rule.of(manifest.system, acts, manifest.order, manifest.thresholds)
    matrices = {"weights": own.weights}
    arrays = {"confidence": _fit_confidence(own.held_out, rule.choose(own.held_out), labels)}
    if differ:
        matrices["shared_weights"] = shared.weights
        arrays["shared_confidence"] = _fit_confidence(shared.held_out, shared.held_out.argmax(axis=1), labels)
    if has_power:
        columns, predicted = design.columns(POWER_TEMPLATES), rule.choose(own.held_out)
        power = fit_power(design.matrix[:, columns], predicted, len(acts), examples.overt_power, folds)
        matrices["power_weights"] = _spread(power[0], columns, design)[:, None]
        arrays["power_by_act"] = power[1].round(4)
    return Trained(Bundle(manifest, arrays | _packed(matrices, design)), examples, design, folds, own, shared)


def _with_predicted_history(examples: Examples, templates: Templates) -> Examples:
    """Live, history is the tagger's own fallible guesses. Trained on gold history, it would trust them too far."""
    matrix, halves = Design.of(examples.batch, templates).matrix, folds_of(examples.threads, 2)
    calls = [(matrix, examples.labels == act, halves) for act in range(len(examples.acts))]
    return examples.assuming(np.argmax(in_parallel("Predicting history", held_out_margins, calls), axis=0))


def _spread(weights: Vector, columns: Indices, design: Design) -> Vector:
    """A bias and some columns' weights, as a bias and a weight for each occurrence of every feature."""
    spread = np.zeros(1 + len(design.keys), np.float32)
    spread[0], spread[1 + columns] = weights[0], weights[1:] * design.emphasis[columns]
    return spread


def _fit_act(design: Design, templates: Templates, is_act: Flags, folds: Indices) -> tuple[Vector, Vector]:
    columns = design.columns(templates)
    weights, held_out = fit_calibrated(design.matrix[:, columns], is_act, folds)
    return _spread(weights, columns, design), held_out


def _fit_acts(design: Design, sets: list[Templates], labels: Indices, folds: Indices) -> Fit:
    calls = [(design, templates, labels == act, folds) for act, templates in enumerate(sets)]
    weights, held_out = zip(*in_parallel("Training", _fit_act, calls), strict=True)
    return Fit(np.column_stack(weights), np.column_stack(held_out))


def _fit_confidence(scores: Scores, chosen: Indices, labels: Indices) -> Vector:
    return fit_sigmoid(standing(scores, chosen)[:2].T, chosen == labels).round(4)


def _packed(matrices: dict[str, Vector], design: Design) -> dict[str, NDArray[Any]]:
    """Weights as 16-bit steps, without the features that no classifier uses."""
    steps = {name: np.rint(m / WEIGHT_STEP).clip(-32767, 32767).astype(np.int16) for name, m in matrices.items()}
    used = np.any([matrix.any(axis=1) for matrix in steps.values()], axis=0)
    used[0] = True
    return {"keys": design.keys[used[1:]]} | {name: matrix[used] for name, matrix in steps.items()}
