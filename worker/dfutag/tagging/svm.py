"""Tags with one calibrated linear SVM per act, all folded into one weight matrix."""

import numpy as np
from scipy.sparse import coo_array

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.manifest import SvmManifest
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.schemas.units import DecidedBy
from dfutag.tagging.batch import Batch
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.features import HISTORY_TEMPLATES, TEMPLATES, TEXT_TEMPLATES, keys_of, recent
from dfutag.tagging.rules import Rule, Scores, standing
from dfutag.tagging.tagger import Tags, settle
from dfutag.tagging.vocabulary import Vocabulary
from dfutag.text.symbols import Indices, symbols

WEIGHT_STEP = 1 / 1024
"""Weights are whole multiples of this, so their float32 sums are exact, whatever the order or the batch."""

_DECIDED_BY: tuple[DecidedBy, DecidedBy] = ("fallback", "cascade")


class SvmTagger:
    def __init__(self, bundle: Bundle, settings: TaggingSettings) -> None:
        manifest, arrays = bundle.manifest, bundle.arrays
        assert isinstance(manifest, SvmManifest)
        self.bundle = bundle
        thresholds = manifest.thresholds | settings.thresholds
        system = settings.system or manifest.system
        self.rule = Rule.of(system, manifest.acts, [*settings.order, *manifest.order], thresholds)

        shared = manifest.shared_templates if system == "bas" else None
        used = {*(shared or (name for names in manifest.templates.values() for name in names))}
        used |= {*(manifest.power_templates or ())}
        if unknown := used - {*TEMPLATES}:
            raise DfutagError(f"{bundle.version} uses features that this release lacks: {unknown}. Upgrade dfutag.")
        self.templates = [name for name in TEMPLATES if name in used]

        # Row 0 of a stored matrix is the bias. Overt power, if any, is one more column.
        prefix = "shared_" if shared else ""
        columns = [arrays[f"{prefix}weights"], *([arrays["power_weights"]] if manifest.power_templates else [])]
        self.weights = np.hstack(columns, dtype=np.float32)
        self.weights *= WEIGHT_STEP
        self.bias = self.weights[0].copy()
        self.weights[0] = 0
        self.vocabulary = Vocabulary(arrays["keys"])
        self._confidence = arrays[f"{prefix}confidence"][:, None]
        self._power_by_act = arrays.get("power_by_act")
        self._act_symbols = symbols(manifest.acts)
        self._text_templates = [(name, TEXT_TEMPLATES[name]) for name in self.templates if name in TEXT_TEMPLATES]
        self._history_templates = [(n, HISTORY_TEMPLATES[n]) for n in self.templates if n in HISTORY_TEMPLATES]

    def tag(self, batch: Batch) -> Tags:
        acts, totals = self.score(batch)
        scores = totals[:, : len(self._act_symbols)]
        confidences = 1 / (1 + np.exp(-(self._confidence * standing(scores, acts)).sum(axis=0).clip(-30, 30)))
        decided_by: list[DecidedBy] = ["highest"] * len(acts)
        if self.rule.system in ("dac-cmp", "dac-mp"):
            decided_by = [_DECIDED_BY[fired] for fired in self.rule.preferred(scores, acts).tolist()]
        power = None if self._power_by_act is None else totals[:, -1] + self._power_by_act[acts] > 0
        return Tags(acts, confidences, decided_by, power)

    def score(self, batch: Batch) -> tuple[Indices, Scores]:
        """Each unit's act, and the log-odds of every column: (units, columns)."""
        from_text = self._text_scores(batch)
        totals, act_count = np.empty_like(from_text), len(self._act_symbols)

        def choose(units: Indices) -> Indices:
            totals[units] = scores = from_text.take(units, axis=0) + self._history_scores(batch, units)
            return self.rule.choose(scores[:, :act_count])

        return settle(batch, self._act_symbols, from_text[:, :act_count].argmax(axis=1), choose), totals

    def _text_scores(self, batch: Batch) -> Scores:
        found = [(name, template(batch)) for name, template in self._text_templates]
        if not found:
            return np.tile(self.bias, (len(batch.units), 1))
        rows = self.vocabulary.rows(np.concatenate([keys_of(name, features.parts) for name, features in found]))
        units = np.concatenate([features.units for _, features in found], dtype=np.int32)
        counts = coo_array((np.ones(len(rows), np.float32), (units, rows)), (len(batch.units), len(self.weights)))
        scores: Scores = (counts @ self.weights).reshape(len(batch.units), -1) + self.bias
        return scores

    def _history_scores(self, batch: Batch, units: Indices) -> Scores | float:
        if not self._history_templates:
            return 0.0
        history = recent(batch, units)
        keys = np.array([keys_of(name, template(history)) for name, template in self._history_templates])
        scores: Scores = self.weights.take(self.vocabulary.rows(keys), axis=0).sum(axis=0)
        return scores
