"""Tags with one calibrated linear SVM per act, all folded into one weight matrix."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.limits import MAX_UNITS
from dfutag.schemas.manifest import SvmManifest
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.schemas.units import DecidedBy
from dfutag.tagging.batch import Batch
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.explanations import cascade_steps, heaviest_features, known_features
from dfutag.tagging.features import TEMPLATES, TEXT_TEMPLATES
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.history import settle
from dfutag.tagging.rules import USUAL_THRESHOLD, Rule, Scores, standing
from dfutag.tagging.tagger import Evidence, Tags
from dfutag.tagging.unit_features import UNIT_TEMPLATES, UnitKeys
from dfutag.tagging.vocabulary import Vocabulary
from dfutag.text.symbols import Indices, Symbols, symbols

WEIGHT_STEP = 1 / 1024
"""Weights are whole multiples of this, so their float32 sums are exact, whatever the order or the batch."""

_SMALL_PRODUCT = 1_000_000  # multiplications; up to here, building a sparse matrix costs more than it saves
_NO_UNITS = np.empty(0, np.int32)
_DECIDED_BY: tuple[DecidedBy, DecidedBy] = ("fallback", "cascade")


def _overruled(manifest: SvmManifest, settings: TaggingSettings) -> SvmManifest:
    """The manifest with the rule that is in force. Settings that change nothing leave it equal."""
    changed = {
        act: threshold
        for act, threshold in sorted(settings.thresholds.items())
        if act in manifest.acts and threshold != manifest.thresholds.get(act, USUAL_THRESHOLD)
    }
    first = [act for act in settings.order if act in manifest.acts]
    rule = {
        "system": settings.system or manifest.system,
        "order": list(dict.fromkeys([*first, *manifest.order])),
        "thresholds": manifest.thresholds | changed,
    }
    return manifest.model_copy(update=rule)


class SvmTagger:
    most_units = MAX_UNITS

    def __init__(self, bundle: Bundle, settings: TaggingSettings) -> None:
        assert isinstance(bundle.manifest, SvmManifest)
        manifest, arrays = _overruled(bundle.manifest, settings), bundle.arrays
        self.bundle, self.version = bundle, Bundle(manifest, arrays).version
        self.rule = Rule.of(manifest.system, manifest.acts, manifest.order, manifest.thresholds)

        shared = manifest.shared_templates if manifest.system == "bas" else None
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
        self._unit_keys = UnitKeys([name for name in self.templates if name in UNIT_TEMPLATES])

    def tag(self, batch: Batch) -> Tags:
        acts, totals = self.score(batch)
        scores = totals[:, : len(self._act_symbols)]
        confidences = 1 / (1 + np.exp(-(self._confidence * standing(scores, acts)).sum(axis=0).clip(-30, 30)))
        decided_by: list[DecidedBy] = ["highest"] * len(acts)
        if self.rule.system in ("dac-cmp", "dac-mp"):
            decided_by = [_DECIDED_BY[fired] for fired in self.rule.preferred(scores, acts).tolist()]
        power = None if self._power_by_act is None else totals[:, -1] + self._power_by_act[acts] > 0
        return Tags(acts, confidences, decided_by, power)

    def explain(self, batch: Batch, most_rows: int) -> Iterator[list[Evidence]]:
        names, (acts, scores) = self.bundle.manifest.acts, self.score(batch)
        weights: list[Counter[str]] = [Counter() for _ in acts]
        tagged = batch.assuming(self._act_symbols[acts])
        for unit, name, row in known_features(tagged, self.templates, self.vocabulary, names):
            weights[unit][name] += self.weights[row, acts[unit]].item()
        for unit, act in enumerate(acts.tolist()):
            steps = cascade_steps(self.rule, names, scores[unit], act, most_rows)
            yield [steps, heaviest_features(weights[unit], most_rows)]

    def score(self, batch: Batch) -> tuple[Indices, Scores]:
        """Each unit's act, and the log-odds of every column: (units, columns)."""
        unit_keys, history_keys = self._unit_keys.without_acts(batch)
        from_text = self._text_scores(batch, unit_keys)
        totals, act_count = np.empty_like(from_text), len(self._act_symbols)

        def choose(units: Indices, earlier_acts: Symbols) -> Indices:
            rows = self.vocabulary.rows(self._unit_keys.with_acts(history_keys, units, earlier_acts))
            totals[units] = scores = from_text.take(units, axis=0) + self.weights.take(rows, axis=0).sum(axis=0)
            return self.rule.choose(scores[:, :act_count])

        return settle(batch, self._act_symbols, from_text[:, :act_count].argmax(axis=1), choose), totals

    def _text_scores(self, batch: Batch, unit_keys: Symbols) -> Scores:
        """The bias plus the weights of every feature that needs no act."""
        keys, owners = [unit_keys.ravel()], [batch.units] * len(unit_keys)
        for name, template in self._text_templates:
            features = template(batch)
            keys.append(keys_of(name, features.parts))
            owners.append(features.units)
        rows = self.vocabulary.rows(np.concatenate(keys))
        units = np.concatenate([*owners, _NO_UNITS], dtype=np.int32)
        scores: Scores
        if len(batch.units) * len(rows) * len(self.bias) <= _SMALL_PRODUCT:
            scores = (units == batch.units[:, None]) @ self.weights.take(rows, axis=0)
        else:
            from scipy.sparse import coo_array  # takes a third of a second, which one message can do without

            shape = len(batch.units), len(self.weights)
            scores = coo_array((np.ones(len(rows), np.float32), (units, rows)), shape) @ self.weights
        scores += self.bias
        return scores
