"""The four systems of Omuya, Prabhakaran and Rambow (NAACL 2013): from one probability per act to one act.

Scores are log-odds, of shape (units, acts). They rank as probabilities do and cost no exponentials.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dfutag.schemas.tagging_settings import System
from dfutag.text.symbols import Indices

Scores = NDArray[np.floating[Any]]

USUAL_THRESHOLD = 0.5


def highest(scores: Scores) -> Indices:
    """Pick the most probable act."""
    acts: Indices = scores.argmax(axis=1)
    return acts


def cascade(scores: Scores, thresholds: Scores, rarest_first: Indices) -> Indices:
    """Pick the first act whose classifier fires, or the most probable act when none does."""
    fired = (scores > thresholds).take(rarest_first, axis=1)
    return np.where(fired.any(axis=1), rarest_first[fired.argmax(axis=1)], highest(scores))


def minority_preference(scores: Scores, thresholds: Scores, minority: int) -> Indices:
    """Pick the minority act if its classifier fires, or else the most probable of the others."""
    others = scores.copy()
    others[:, minority] = -np.inf
    return np.where(scores[:, minority] > thresholds[minority], minority, highest(others))


@dataclass(frozen=True)
class Rule:
    system: System
    order: Indices  # (acts,)
    thresholds: Scores  # (acts,)

    @classmethod
    def of(cls, system: System, acts: list[str], order: Sequence[str], thresholds: Mapping[str, float]) -> Self:
        """Names that are not among `acts` are passed over; `order` must hold every act at least once."""
        probabilities = np.array([thresholds.get(act, USUAL_THRESHOLD) for act in acts])
        ranked = np.array([acts.index(act) for act in dict.fromkeys(order) if act in acts])
        return cls(system, ranked, np.log(probabilities / (1 - probabilities)).astype(np.float32))

    def choose(self, scores: Scores) -> Indices:
        match self.system:
            case "dac-cmp":
                return cascade(scores, self.thresholds, self.order)
            case "dac-mp":
                return minority_preference(scores, self.thresholds, self.order[0])
            case "bas" | "dac":
                return highest(scores)

    def preferred(self, scores: Scores, acts: Indices) -> NDArray[np.bool_]:
        """Whether each act was chosen because it fired, and not because it was the most probable."""
        fired: NDArray[np.bool_] = scores[np.arange(len(acts)), acts] > self.thresholds[acts]
        return fired & (acts == self.order[0]) if self.system == "dac-mp" else fired


def standing(scores: Scores, acts: Indices) -> NDArray[np.float64]:
    """What confidence is judged from: the chosen act's score, its best rival's, and one. Shape (3, units)."""
    units = np.arange(len(acts))
    rivals = scores.copy()
    rivals[units, acts] = -np.inf
    return np.array([scores[units, acts], rivals[units, rivals.argmax(axis=1)], np.ones(len(acts))])
