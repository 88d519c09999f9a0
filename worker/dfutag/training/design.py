"""The feature matrix of a corpus, extracted once, from which any set of templates can be picked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, hstack

from dfutag.tagging.batch import Batch
from dfutag.tagging.features import TEMPLATES, features_of
from dfutag.tagging.hashing import keys_of
from dfutag.tagging.vocabulary import Vocabulary, one_per_slot
from dfutag.text.symbols import Indices, Symbols

# The SVM's penalty spares features with large values. A unit has dozens of tag n-grams, which say little each, and one
# main clause, which says much.
_EMPHASIS_BY_PREFIX = {"tags": 0.4, "mixed": 0.6, "main": 1.5}
_EMPHASIS = np.array(
    [
        next((value for prefix, value in _EMPHASIS_BY_PREFIX.items() if name.startswith(prefix)), 1)
        for name in TEMPLATES
    ],
    np.float32,
)


@dataclass(frozen=True)
class Design:
    matrix: csr_array  # (units, features), how often each unit has each feature, times the feature's emphasis
    keys: Symbols  # (features,)
    templates: Indices  # (features,) into TEMPLATES

    @classmethod
    def of(cls, batch: Batch, templates: Iterable[str]) -> Self:
        """Rare features are left out, more of them the larger the corpus, which keeps bundles small."""
        least = 1 if len(batch.units) < 500 else 2 + len(batch.units) // 75_000
        blocks, keys, counts, numbers = [], [], [], []
        for name in sorted(set(templates), key=TEMPLATES.index):
            features = features_of(name, batch)
            distinct, columns, seen = np.unique(keys_of(name, features.parts), return_inverse=True, return_counts=True)
            places = features.units.astype(np.int32), columns.astype(np.int32)
            block = coo_array(
                (_EMPHASIS[TEMPLATES.index(name)].repeat(len(columns)), places), (len(batch.units), len(distinct))
            )
            blocks.append(block.tocsr()[:, seen >= least])
            keys.append(distinct[seen >= least])
            counts.append(seen[seen >= least])
            numbers.append(np.full(len(keys[-1]), TEMPLATES.index(name)))
        kept = one_per_slot(np.concatenate(keys), np.concatenate(counts))
        return cls(hstack(blocks, format="csr")[:, kept], np.concatenate(keys)[kept], np.concatenate(numbers)[kept])

    @property
    def emphasis(self) -> NDArray[np.float32]:
        return _EMPHASIS[self.templates]

    def columns(self, templates: Iterable[str]) -> Indices:
        return np.isin(self.templates, [TEMPLATES.index(name) for name in templates]).nonzero()[0]

    def matrix_for(self, batch: Batch, templates: Iterable[str]) -> csr_array:
        """Other units in this design's columns, as far as these templates go."""
        found = {name: features_of(name, batch) for name in templates}
        rows = Vocabulary(self.keys).rows(np.concatenate([keys_of(name, f.parts) for name, f in found.items()]))
        units = np.concatenate([features.units for features in found.values()])
        return coo_array(
            (np.append(0, self.emphasis)[rows], (units, rows)), (len(batch.units), 1 + len(self.keys))
        ).tocsr()[:, 1:]
