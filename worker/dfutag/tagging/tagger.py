"""What every learner's tagger offers."""

from collections.abc import Iterator, Sequence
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


@dataclass(frozen=True)
class Evidence:
    """A table that shows why a unit got its act. A column headed "act" holds acts."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int  # the rest are figures


class Tagger(Protocol):
    bundle: Bundle
    version: str  # as units publish it; it differs whenever the bundle or the rule in force does
    most_units: int  # in one message: as many as it tags in a few seconds at its very slowest

    def tag(self, batch: Batch) -> Tags:
        """Tag every unit, and leave the batch as it is. A given act enters the history in place of the tag."""

    def explain(self, batch: Batch, most_rows: int) -> Iterator[list[Evidence]]:
        """For each unit."""
