"""Templates that give each unit one feature: a tuple of some of its traits."""

from collections.abc import Callable, Sequence

import numpy as np

from dfutag.tagging.batch import ACT, DEPTH, ENDING, OPENING, RUN, Batch
from dfutag.tagging.hashing import MULTIPLIERS, Part, seed_of
from dfutag.text.symbols import Indices, Symbols

_SIZE_CLASSES = np.digitize(np.arange(64), [1, 2, 3, 4, 5, 7, 10, 15, 22, 33, 50]).astype(np.uint64)
_ACTS = tuple(f"act{steps + 1}" for steps in range(DEPTH))


def size_class(sizes: Part) -> Symbols:
    return _SIZE_CLASSES.take(sizes, mode="clip")


def _units_left(batch: Batch) -> Part:
    left: Part = np.minimum(batch.message_sizes - 1 - batch.places, 3)
    return left


def _next(field: int, batch: Batch) -> Part:
    """Of the next unit in the same message, which has arrived with this one."""
    return np.where(_units_left(batch) > 0, batch.own[field].take(batch.units + 1, mode="clip"), 0)


TRAITS: dict[str, Callable[[Batch], Part]] = {
    "word1": lambda batch: batch.gists[0],
    "word2": lambda batch: batch.gists[1],
    "ending": lambda batch: batch.own[ENDING],
    "length": lambda batch: size_class(batch.lengths),
    "place": lambda batch: np.minimum(batch.places, 3),
    "units_left": _units_left,
    "is_last": lambda batch: _units_left(batch) == 0,
    "message_size": lambda batch: size_class(batch.message_sizes),
    "message_place": lambda batch: np.minimum(batch.message_positions, 4),
    "next_opening": lambda batch: _next(OPENING, batch),
    "next_ending": lambda batch: _next(ENDING, batch),
    "run": lambda batch: size_class(batch.own[RUN].astype(np.intp)),
    "previous_opening": lambda batch: batch.nodes[OPENING][batch.behind[0]],
    "previous_ending": lambda batch: batch.nodes[ENDING][batch.behind[0]],
    "echoes": lambda batch: batch.nodes[OPENING][batch.behind[0]] == batch.own[OPENING],
    "same1": lambda batch: batch.same_speaker[0],
    "same2": lambda batch: batch.same_speaker[1],
    "same3": lambda batch: batch.same_speaker[2],
    "act1": lambda batch: batch.nodes[ACT][batch.behind[0]],
    "act2": lambda batch: batch.nodes[ACT][batch.behind[1]],
    "act3": lambda batch: batch.nodes[ACT][batch.behind[2]],
}
"""`act1` is the act of the unit before, and `same1` whether the same speaker said it; 2 and 3 are further back."""

UNIT_TEMPLATES = {
    "gist": ("word1", "word2", "ending"),
    "opening_ending": ("word1", "ending"),
    "opening_length": ("word1", "length"),
    "unit_size": ("length",),
    "unit_place": ("place", "units_left"),
    "unit_place_size": ("place", "is_last", "length"),
    "message_size": ("message_size",),
    "message_place": ("message_place",),
    "next_opening": ("next_opening",),
    "next_ending": ("next_ending",),
    "speaker_run": ("run",),
    "speaker_gist": ("same1", "word1", "word2"),
    "previous_opening": ("same1", "previous_opening"),
    "previous_ending": ("same1", "previous_ending", "length"),
    "previous_ending_gist": ("same1", "previous_ending", "word1", "word2"),
    "previous_opening_gist": ("same1", "previous_opening", "word1"),
    "echo": ("same1", "echoes", "length"),
    "act1": ("act1", "same1"),
    "act2": ("act2", "same2", "same1"),
    "act3": ("act3", "same3"),
    "act1_act2": ("act1", "same1", "act2", "same2"),
    "act1_length": ("act1", "same1", "length"),
    "act1_opening": ("act1", "same1", "word1"),
    "act1_gist": ("act1", "same1", "word1", "word2"),
    "act2_opening": ("act2", "same2", "word1"),
}

HISTORY_TEMPLATES = frozenset(name for name, traits in UNIT_TEMPLATES.items() if {*traits} & {*_ACTS})
"""These read earlier acts, and so are read again whenever those are revised."""


class UnitKeys:
    """The keys of some of these templates, for a whole batch, as matrix products."""

    def __init__(self, templates: Sequence[str]) -> None:
        ordered = sorted(templates, key=HISTORY_TEMPLATES.__contains__)
        self._first_history = len({*templates} - HISTORY_TEMPLATES)
        traits = sorted({trait for name in templates for trait in UNIT_TEMPLATES[name]} - {*_ACTS})
        self._traits, columns = [TRAITS[trait] for trait in traits], [*traits, *_ACTS]
        multipliers = np.zeros((len(ordered), len(columns)), np.uint64)
        for row, name in enumerate(ordered):
            for place, trait in enumerate(UNIT_TEMPLATES[name]):
                multipliers[row, columns.index(trait)] = MULTIPLIERS[place]
        self._of_traits, self._of_acts = multipliers[:, :-DEPTH], multipliers[self._first_history :, -DEPTH:]
        self._seeds = np.array([seed_of(name) for name in ordered], np.uint64)[:, None]

    def without_acts(self, batch: Batch) -> tuple[Symbols, Symbols]:
        """The keys that need no act, and those that `with_acts` will complete. Each is (templates, units)."""
        traits = np.empty((len(self._traits), len(batch.units)), np.uint64)
        for row, trait in enumerate(self._traits):
            traits[row] = trait(batch)
        keys = self._of_traits @ traits + self._seeds
        return keys[: self._first_history], keys[self._first_history :]

    def with_acts(self, incomplete: Symbols, units: Indices, earlier_acts: Symbols) -> Symbols:
        keys: Symbols = self._of_acts @ earlier_acts
        keys += incomplete.take(units, axis=1)
        return keys
