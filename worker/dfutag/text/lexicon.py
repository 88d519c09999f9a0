"""From unit texts to arrays of tokens, through a bounded cache of whitespace-separated chunks."""

from array import array
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from dfutag.text.english import END, START, best_tags, shipped_english
from dfutag.text.symbols import Indices, Symbols, symbols
from dfutag.text.tokens import ChunkTokenizer
from dfutag.text.word_table import END_ROW, START_ROW, WordTable

MAX_WORDS = 80_000
MAX_CHUNKS = 200_000

_LONGEST_CACHED = 100
_BETWEEN_UNITS = "\0"
_OPEN, _CLOSE = array("q", [START_ROW]).tobytes(), array("q", [END_ROW]).tobytes()

_TAG_CLASSES = {
    "closed": "CC DT EX IN MD PDT POS PRP PRP$ RP TO UH WDT WP WP$ WRB . , : <s> </s>",
    "verb": "VB VBD VBG VBN VBP VBZ",
    "modal": "MD",
    "name": "NNP UH",
    "pronoun": "PRP EX WP WRB",
    "break": "<s> , : CC -LRB- NFP .",
}


@cache
def _tag_set() -> tuple[Symbols, dict[str, NDArray[np.bool_]]]:
    names = [*shipped_english().tags, START, END]
    return symbols(names), {name: np.isin(names, tags.split()) for name, tags in _TAG_CLASSES.items()}


class Tokens:
    """The tokens of a batch of units, end to end; each unit opens with <s> and closes with </s>."""

    def __init__(self, table: WordTable, padded_rows: Indices) -> None:
        self._table, self._padded_rows, self._rows = table, padded_rows, padded_rows[2:-2]
        self.spellings = table.spellings
        self.starts: Indices = (self._rows == START_ROW).nonzero()[0]  # (units,) the place of each <s>
        self.ends: Indices = (self._rows == END_ROW).nonzero()[0]  # (units,) the place of each </s>
        self.units: Indices = np.arange(len(self.starts)).repeat(self.ends - self.starts + 1)  # (tokens,)
        words, is_word = table.plain()
        self.words: Symbols = words.take(self._rows)  # (tokens,)
        self.is_word = is_word.take(self._rows).astype(np.bool_)  # (tokens,) false for punctuation, <s> and </s>

    @cached_property
    def lemmas(self) -> Symbols:
        lemmas: Symbols = self._table.grammar()[0][0].take(self._rows)
        return lemmas

    @cached_property
    def classes(self) -> Symbols:
        classes: Symbols = self._table.grammar()[0][1].take(self._rows)
        return classes

    @cached_property
    def _tag_numbers(self) -> Indices:
        numbers, count = best_tags(self._table.grammar()[1], self._padded_rows), len(_tag_set()[0])
        numbers[self.starts], numbers[self.ends] = count - 2, count - 1
        return numbers

    @cached_property
    def tags(self) -> Symbols:
        return _tag_set()[0].take(self._tag_numbers)

    @cached_property
    def mixed(self) -> Symbols:
        """Closed-class words as they are, the rest replaced by their tags."""
        return np.where(self.tagged_as("closed"), self.words, self.tags)

    def tagged_as(self, tag_class: str) -> NDArray[np.bool_]:
        return _tag_set()[1][tag_class].take(self._tag_numbers)


class _Chunks(dict[str, bytes]):
    """Each chunk's words, as packed rows of the table. `__missing__` keeps a hit entirely in C."""

    def __init__(self) -> None:
        self.table, self._tokenize = WordTable(), ChunkTokenizer()
        self[_BETWEEN_UNITS] = _CLOSE + _OPEN

    def __missing__(self, chunk: str) -> bytes:
        rows = array("q", map(self.table.__getitem__, self._tokenize(chunk))).tobytes()
        if len(chunk) <= _LONGEST_CACHED:
            self[chunk] = rows
        return rows


class Lexicon:
    """Reads units into `Tokens`. What it has cached never changes an answer. Not thread-safe."""

    def __init__(self) -> None:
        self._chunks = _Chunks()

    def read(self, texts: Sequence[str]) -> Tokens:
        """There must be at least one text."""
        if len(self._chunks.table) > MAX_WORDS or len(self._chunks) > MAX_CHUNKS:
            self._chunks = _Chunks()
        joined = f" {_BETWEEN_UNITS} ".join(texts)
        if joined.count(_BETWEEN_UNITS) >= len(texts):
            return self.read([text.replace(_BETWEEN_UNITS, " ") for text in texts])
        rows = b"".join(map(self._chunks.__getitem__, joined.split()))
        # Every unit sees the same marks around it, so its tags never depend on its place in the batch.
        padded = _CLOSE * 2 + _OPEN + rows + _CLOSE + _OPEN * 2
        return Tokens(self._chunks.table, np.frombuffer(padded, np.int64))
