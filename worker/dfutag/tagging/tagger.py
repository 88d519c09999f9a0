"""What every learner's tagger offers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dfutag.schemas.units import DecidedBy
from dfutag.tagging.batch import Batch
from dfutag.tagging.bundle import Bundle
from dfutag.text.symbols import Indices


@dataclass(frozen=True)
class Tags:
    """One entry for each unit of a batch."""

    acts: Indices  # into the bundle's acts
    confidences: NDArray[np.float64]
    decided_by: list[DecidedBy]
    overt_power: NDArray[np.bool_] | None = None


class Tagger(Protocol):
    bundle: Bundle

    def tag(self, batch: Batch) -> Tags:
        """Tag every unit, and leave the acts in the batch. A given act enters the history in place of the tag."""
