"""The feature matrix of a corpus, extracted once, from which any set of templates can be picked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack

from dfutag.tagging.batch import Batch
from dfutag.tagging.features import TEMPLATES, features_of, keys_of
from dfutag.tagging.vocabulary import one_per_slot
from dfutag.text.symbols import Indices, Symbols


@dataclass(frozen=True)
class Design:
    matrix: csr_array  # (units, features), how often each unit has each feature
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
            block = coo_array((np.ones(len(columns), np.float32), places), (len(batch.units), len(distinct)))
            blocks.append(block.tocsr()[:, seen >= least])
            keys.append(distinct[seen >= least])
            counts.append(seen[seen >= least])
            numbers.append(np.full(len(keys[-1]), TEMPLATES.index(name)))
        kept = one_per_slot(np.concatenate(keys), np.concatenate(counts))
        return cls(hstack(blocks, format="csr")[:, kept], np.concatenate(keys)[kept], np.concatenate(numbers)[kept])

    def columns(self, templates: Iterable[str]) -> Indices:
        return np.isin(self.templates, [TEMPLATES.index(name) for name in templates]).nonzero()[0]
