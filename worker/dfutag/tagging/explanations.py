"""Why an SVM gave a unit its act: the cascade's steps and the heaviest features."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dfutag.tagging.batch import Batch
from dfutag.tagging.features import features_of
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.rules import Rule, Scores
from dfutag.tagging.tagger import Evidence
from dfutag.tagging.vocabulary import Vocabulary
from dfutag.text.symbols import symbol

_LARGEST_COUNT = 255  # a part this small is a count or a flag; no word's symbol is
_WORTH_SHOWING = 0.02


def known_features(
    batch: Batch, templates: Iterable[str], vocabulary: Vocabulary, acts: Sequence[str]
) -> Iterator[tuple[int, str, int]]:
    """Each feature of a batch that a model knows: its unit, its name in words, and its row of weights."""
    spellings = batch.tokens.spellings | {symbol(act): act for act in (*acts, *batch.given_acts.values())}
    for template in templates:
        units, parts = features_of(template, batch)
        rows = vocabulary.rows(keys_of(template, parts))
        known = rows.nonzero()[0]
        tuples = np.array([part[known] for part in parts], np.uint64).T.tolist()
        for unit, row, values in zip(units[known].tolist(), rows[known].tolist(), tuples, strict=True):
            words = (str(value) if value <= _LARGEST_COUNT else spellings.get(value, "?") for value in values)
            yield unit, f"{template}: {' '.join(words)}", row


def cascade_steps(rule: Rule, acts: Sequence[str], scores: Scores, chosen: int, most_rows: int) -> Evidence:
    """For one unit. Of many acts, only those that stood a chance."""
    probabilities, thresholds = (1 / (1 + np.exp(-odds.clip(-30, 30))) for odds in (scores, rule.thresholds))
    rows = []
    for step, act in enumerate(rule.order.tolist(), start=1):
        if len(acts) <= most_rows or probabilities[act] > _WORTH_SHOWING or act == chosen:
            outcome = ", ".join(["fires"] * bool(scores[act] > rule.thresholds[act]) + ["chosen"] * (act == chosen))
            rows.append((str(step), acts[act], outcome, f"{probabilities[act]:.3f}", f"{thresholds[act]:.2f}"))
    return Evidence(("step", "act", "", "probability", "threshold"), rows, text_columns=3)


def heaviest_features(weights: Counter[str], most_rows: int) -> Evidence:
    heaviest = sorted(weights.items(), key=lambda pair: -abs(pair[1]))[:most_rows]
    return Evidence(("feature", "log-odds"), [(name, f"{weight:+.2f}") for name, weight in heaviest], text_columns=1)
