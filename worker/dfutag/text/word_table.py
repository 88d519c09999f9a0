"""What is known of each word seen so far, in arrays. Grammar is looked up only once a model asks for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfutag.text.english import END, OFFSETS, START, Votes, shipped_english
from dfutag.text.symbols import Symbols, symbol
from dfutag.text.tokens import normal_form

START_ROW, END_ROW = 0, 1

_VOTES_AT_ONCE = 5_000  # a word takes 3 KB while its votes are summed
_FIRST_WIDTH = 100_000  # the system lends memory only as it is written, so spare columns cost nothing


class WordTable(dict[str, int]):
    """Each word's row. Asking for a new word adds it."""

    def __init__(self) -> None:
        self._words, self._forms = [START, END], [START, END]
        self.spellings: dict[int, str] = {}  # of every symbol handed out
        self._plain: Symbols = np.empty((2, _FIRST_WIDTH), np.uint64)
        self._grammar: Symbols = np.empty((2, _FIRST_WIDTH), np.uint64)
        self._votes: Votes | None = None
        self._plain_count = self._grammar_count = 0

    def __missing__(self, word: str) -> int:
        row = self[word] = len(self._words)
        self._words.append(word)
        self._forms.append(normal_form(word))
        return row

    def plain(self) -> Symbols:
        """Each word's symbol, and whether it is a word and not punctuation: (2, rows)."""
        known, total = self._plain_count, len(self._words)
        if known < total:
            forms = self._forms[known:]
            self._plain = _with_room(self._plain, known, total)
            self._plain[:, known:total] = self._symbols(forms), [any(map(str.isalnum, form)) for form in forms]
            self._plain[1, [START_ROW, END_ROW]] = False
            self._plain_count = total
        return self._plain

    def grammar(self) -> tuple[Symbols, Votes]:
        """Each word's lemma and class: (2, rows). And its votes on parts of speech: (offsets, rows, tags)."""
        known, total, english = self._grammar_count, len(self._words), shipped_english()
        if self._votes is None:
            self._votes = np.empty((len(OFFSETS), _FIRST_WIDTH, len(english.tags)), np.int16)
            self._symbols(english.tags)
        if known < total:
            forms = self._forms[known:]
            self._grammar, self._votes = _with_room(self._grammar, known, total), _with_room(self._votes, known, total)
            self._grammar[0, known:total] = self._symbols(list(map(english.lemmas.get, forms, forms)))
            self._grammar[1, known:total] = self._symbols(list(map(english.word_class, forms)))
            for start in range(known, total, _VOTES_AT_ONCE):
                some = slice(start, min(start + _VOTES_AT_ONCE, total))
                self._votes[:, some] = english.votes(self._words[some], self._forms[some]).swapaxes(0, 1)
            self._grammar_count = total
        return self._grammar, self._votes

    def _symbols(self, names: list[str]) -> list[int]:
        numbers = list(map(symbol, names))
        self.spellings.update(zip(numbers, names, strict=True))
        return numbers


def _with_room(table: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    if needed <= table.shape[1]:
        return table
    wider = np.empty((table.shape[0], 2 * needed, *table.shape[2:]), table.dtype)
    wider[:, :used] = table[:, :used]
    return wider
