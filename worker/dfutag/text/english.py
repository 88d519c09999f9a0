"""The shipped part-of-speech tagger and lemma table.

The tagger is linear in the traits of a word and of its two neighbours on each side. No term involves two words, so a
word's votes for all five places are summed once and cached, and tagging is five look-ups and an argmax.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dfutag.text.symbols import Indices

START, END = "<s>", "</s>"
OFFSETS = (-2, -1, 0, 1, 2)

Votes = NDArray[np.int16]

_SHAPES = str.maketrans(
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "x" * 26 + "X" * 26 + "0" * 10
)


def traits(word: str, form: str, usual_tags: dict[str, str]) -> tuple[str, ...]:
    """What the tagger knows of a word, given its normal form."""
    if word.isalpha():
        shape = "x" if word.islower() else "X" if word.isupper() else "Xx"
    else:
        shape = "".join(dict.fromkeys(word.translate(_SHAPES)))[:4]
    usual = usual_tags.get(form, "")
    return (
        f"word {form}",
        f"shape {shape}",
        f"usual {usual} {shape[:2]}",
        f"end2 {form[-2:]}",
        f"end1 {form[-1:]} {shape[:2]}",
        f"end3 {form[-3:]}",
        f"end4 {form[-4:]}",
        f"start {form[:3]}",
        f"stem {usual_tags.get(form[:-1], '')} {form[-1:]}",
    )


@dataclass(frozen=True)
class English:
    tags: list[str]
    trait_rows: dict[str, int]  # row 0 of `weights` is zero, for unknown traits
    weights: NDArray[np.int8]  # (traits, offsets, tags)
    usual_tags: dict[str, str]
    lemmas: dict[str, str]

    def votes(self, words: list[str], forms: list[str]) -> Votes:
        """Each word's vote on the tag of the token that has it at each offset: (words, offsets, tags)."""
        row = self.trait_rows.get
        rows = [[row(trait, 0) for trait in traits(*pair, self.usual_tags)] for pair in zip(words, forms, strict=True)]
        summed: Votes = self.weights[np.array(rows).T].sum(axis=0, dtype=np.int16)
        return summed

    @cached_property
    def _verbs(self) -> frozenset[str]:
        return frozenset(lemma for form, lemma in self.lemmas.items() if form.endswith("ing"))

    def word_class(self, form: str) -> str:
        """What a word can be, out of context. The tagger takes many an imperative for a noun; this cannot."""
        usual = self.usual_tags.get(form, "").split("|")
        if "VB" in usual or "VBP" in usual:
            return "<verb or noun>" if "NN" in usual or "JJ" in usual else "<verb>"
        return "<may be verb>" if form in self._verbs and usual[0] in ("", "NN") else f"<{usual[0]}>"

    def save(self, path: Path) -> None:
        tables = {"tags": self.tags, "traits": list(self.trait_rows)}
        tables |= {name: [x for pair in table.items() for x in pair] for name, table in self._tables().items()}
        packed = {name: np.frombuffer("\n".join(lines).encode(), np.uint8) for name, lines in tables.items()}
        np.savez_compressed(path, allow_pickle=False, weights=self.weights, **packed)

    def _tables(self) -> dict[str, dict[str, str]]:
        return {"usual_tags": self.usual_tags, "lemmas": self.lemmas}


def best_tags(votes: Votes, words: Indices) -> Indices:
    """Tag a run of words, given as rows of `votes` (offsets, words, tags), but for the two at each end."""
    total = votes[0].take(words[:-4], axis=0)
    for place in range(1, len(OFFSETS)):
        total += votes[place].take(words[place : len(words) - 4 + place], axis=0)
    tags: Indices = total.argmax(axis=1)
    return tags


@cache
def shipped_english() -> English:
    with (files("dfutag_models") / "english" / "english.npz").open("rb") as file, np.load(file) as arrays:
        lines = {name: arrays[name].tobytes().decode().split("\n") for name in arrays if name != "weights"}
        usual_tags, lemmas = (dict(zip(lines[n][::2], lines[n][1::2], strict=True)) for n in ("usual_tags", "lemmas"))
        trait_rows = {trait: row for row, trait in enumerate(lines["traits"], start=1)}
        return English(lines["tags"], trait_rows, arrays["weights"], usual_tags, lemmas)
