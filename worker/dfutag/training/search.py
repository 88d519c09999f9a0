"""The paper's feature search: exhaustively within each category, then over combinations of the categories' winners.

Every candidate is scored for every act by cross-validation. An act's own set is chosen for its F1 (DAC), and the
shared set for accuracy (BAS), from the same fits.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, product
from typing import Literal

import numpy as np

from dfutag.tagging.features import NGRAM_KINDS, NGRAM_SIZES
from dfutag.tagging.unit_features import HISTORY_TEMPLATES
from dfutag.text.symbols import Indices
from dfutag.training.classifier import best_cut, held_out_margins
from dfutag.training.design import Design
from dfutag.training.parallel import in_parallel

Search = Literal["full", "quick", "none"]
Templates = frozenset[str]

_QUICK_UNITS = 20_000

# A group is taken or left whole. The lexical category also has n-grams. Cues and history are not the paper's.
_GROUPS = {
    "lexical": ["first_tag last_tag first_lemma last_lemma", "modals", "question_mark"],
    "verbal": ["first_verb_position", "first_verb"],
    "message": ["unit_place unit_place_size", "unit_size", "message_place", "message_size"],
    "cues": [
        "clause_word clause_words clause_shape clause_tag clause_class",
        "main_class main_classes main_tag main_shape main_words main_words3",
        "cue_pair",
        "skeleton2 skeleton3",
        "gist opening_ending opening_length",
    ],
    "history": [
        " ".join(HISTORY_TEMPLATES) + " speaker_run",
        "speaker_gist previous_opening previous_ending previous_ending_gist previous_opening_gist echo",
        "next_opening next_ending",
    ],
}
CATEGORIES = tuple(_GROUPS)
PAPER_CATEGORIES = ("lexical", "verbal", "message")


def ngrams(kinds: Iterable[str], longest: int) -> Templates:
    return frozenset(f"{kind}{size}" for kind in kinds for size in range(1, longest + 1))


def every_template(categories: Sequence[str], longest_ngram: int) -> Templates:
    names = frozenset(name for category in categories for group in _GROUPS[category] for name in group.split())
    return names | ngrams(NGRAM_KINDS, longest_ngram if "lexical" in categories else 0)


def _unions(choices: Iterable[Iterable[Templates]]) -> list[Templates]:
    """Every way to take one option from each choice, but for taking nothing at all."""
    unions = dict.fromkeys(frozenset(chain.from_iterable(picked)) for picked in product(*choices))
    return [union for union in unions if union]


def _candidates(category: str, search: Search) -> list[Templates]:
    groups = [frozenset(group.split()) for group in _GROUPS[category]]
    choices = [[frozenset(), group] for group in groups] if search == "full" else [[group] for group in groups]
    if category == "lexical":
        kinds = _unions([frozenset(), frozenset([kind])] for kind in NGRAM_KINDS)
        if search == "quick":
            kinds = [frozenset(["words"]), frozenset(NGRAM_KINDS)]
        sizes = NGRAM_SIZES if search == "full" else (2, 3)
        choices.append([frozenset()] * (search == "full") + [ngrams(some, size) for some in kinds for size in sizes])
    return _unions(choices)


def _judge(design: Design, candidate: Templates, labels: Indices, folds: Indices, acts: Sequence[int]) -> list[float]:
    """The F1 of each of these acts, and then the accuracy of picking the highest margin among them."""
    matrix = design.matrix[:, design.columns(candidate)]
    margins = np.array([held_out_margins(matrix, labels == act, folds) for act in acts])
    f1s = [best_cut(row, labels == act)[0] for row, act in zip(margins, acts, strict=True)]
    return [*f1s, float(np.mean(np.array(acts)[margins.argmax(axis=0)] == labels))]


def search_features(
    design: Design, labels: Indices, threads: Indices, folds: Indices, search: Search, categories: Sequence[str]
) -> tuple[list[Templates], Templates]:
    """Each act's own templates, and the best set for all acts together."""
    acts = range(labels.max() + 1)
    if search == "quick" and len(labels) > _QUICK_UNITS:
        sample = np.random.default_rng(0).random(threads.max() + 1)[threads] < _QUICK_UNITS / len(labels)
        sample |= sample.sum() < _QUICK_UNITS / 10
        design = Design(design.matrix[sample], design.keys, design.templates)
        labels, folds = labels[sample], folds[sample]

    within = [_candidates(category, search) for category in categories]
    flat = list(chain.from_iterable(within))
    calls = [(design, candidate, labels, folds, acts) for candidate in flat]
    merits = dict(zip(flat, in_parallel("Searching within categories", _judge, calls), strict=True))

    # Goal number len(acts) is accuracy, which takes a fit for every act; any other goal takes one.
    goals = range(len(acts) + 1)
    winners = [[max(candidates, key=lambda c: merits[c][goal]) for candidates in within] for goal in goals]
    across = [_unions([winner, frozenset()] for winner in winners[goal]) for goal in goals]
    trials = [(goal, candidate) for goal in goals for candidate in across[goal]]
    calls = [(design, c, labels, folds, acts[goal : goal + 1] or acts) for goal, c in trials]
    results = in_parallel("Combining categories", _judge, calls)
    merit = {trial: result[0 if trial[0] in acts else -1] for trial, result in zip(trials, results, strict=True)}
    # Of equals the first wins, and that has the most categories: an act too rare to judge keeps them all.
    *own, shared = (max(across[goal], key=lambda c: merit[goal, c]) for goal in goals)
    return own, shared
