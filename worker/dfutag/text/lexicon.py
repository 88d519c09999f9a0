"""From unit texts to arrays of tokens, through a bounded cache of everything known about each word."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dfutag.text.english import END, OFFSETS, START, English, Votes, best_tags, shipped_english
from dfutag.text.symbols import Indices, Symbols, symbol, symbols
from dfutag.text.tokens import ChunkTokenizer, normal_form

MAX_WORDS = 80_000
MAX_CHUNKS = 200_000

_START_ROW, _END_ROW = 0, 1
_OPEN, _CLOSE = array("i", [_START_ROW]).tobytes(), array("i", [_END_ROW]).tobytes()

_TAG_CLASSES = {
    "closed": "CC DT EX IN MD PDT POS PRP PRP$ RP TO UH WDT WP WP$ WRB . , : <s> </s>",
    "verb": "VB VBD VBG VBN VBP VBZ",
    "modal": "MD",
    "name": "NNP UH",
    "pronoun": "PRP EX WP WRB",
    "break": "<s> , : CC -LRB- NFP .",
}


@dataclass(frozen=True)
class Tokens:
    """The tokens of a batch of units, end to end; each unit opens with <s> and closes with </s>."""

    lexicon: "Lexicon"
    units: Indices  # (tokens,) the unit that each token belongs to
    starts: Indices  # (units,) the place of each <s>
    ends: Indices  # (units,) the place of each </s>
    words: Symbols  # (tokens,)
    lemmas: Symbols  # (tokens,)
    classes: Symbols  # (tokens,)
    is_word: NDArray[np.bool_]  # (tokens,) false for punctuation, <s> and </s>
    _votes: Votes
    _padded_rows: Indices

    @cached_property
    def tag_numbers(self) -> Indices:
        """Tagged on first use, since many models need no parts of speech."""
        numbers = best_tags(self._votes, self._padded_rows)
        numbers[self.starts], numbers[self.ends] = len(self.lexicon.tag_names) - 2, len(self.lexicon.tag_names) - 1
        return numbers

    @cached_property
    def tags(self) -> Symbols:
        return self.lexicon.tag_symbols.take(self.tag_numbers)

    @cached_property
    def mixed(self) -> Symbols:
        """Closed-class words as they are, the rest replaced by their tags."""
        return np.where(self.tagged_as("closed"), self.words, self.tags)

    def tagged_as(self, tag_class: str) -> NDArray[np.bool_]:
        return self.lexicon.tag_classes[tag_class].take(self.tag_numbers)


class _Chunks(dict[str, bytes]):
    """Whitespace chunk -> the packed rows of its words. `__missing__` keeps a hit entirely in C."""

    def __init__(self, learn: Callable[[str], bytes]) -> None:
        self._learn = learn

    def __missing__(self, chunk: str) -> bytes:
        return self._learn(chunk)


class Lexicon:
    """Reads units into `Tokens`. What it has cached never changes an answer. Not thread-safe."""

    def __init__(self, english: English | None = None) -> None:
        self._english = english or shipped_english()
        self.tag_names = [*self._english.tags, START, END]
        self.tag_symbols = symbols(self.tag_names)
        self.tag_classes = {name: np.isin(self.tag_names, tags.split()) for name, tags in _TAG_CLASSES.items()}
        self._forget()

    def _forget(self) -> None:
        self._tokenize = ChunkTokenizer()
        self._chunks = _Chunks(self._learn_chunk)
        # The marks have a space in their keys so that no word in a text can stand for them.
        self._rows = {f" {START}": _START_ROW, f" {END}": _END_ROW}
        self._new_words = [START, END]
        self.spellings = {symbol(tag): tag for tag in self.tag_names}  # of every symbol in the latest `read`
        self._facts = np.empty((4, 0), np.uint64)  # of each word: its symbol, lemma and class, and `is_word`
        self._votes = np.empty((len(OFFSETS), 0, len(self._english.tags)), np.int16)

    def read(self, texts: Sequence[str]) -> Tokens:
        """Tokenise, lemmatise and tag one or more units."""
        if len(self._rows) > MAX_WORDS or len(self._chunks) > MAX_CHUNKS:
            self._forget()
        packed = self._chunks.__getitem__
        body = (_CLOSE + _OPEN).join([b"".join(map(packed, text.split())) for text in texts])
        self._learn_new_words()
        # Every unit sees the same marks around it, so its tags never depend on its place in the batch.
        padded = np.frombuffer(_CLOSE * 2 + _OPEN + body + _CLOSE + _OPEN * 2, np.intc).astype(np.intp)
        rows = padded[2:-2]
        starts, ends = (rows == _START_ROW).nonzero()[0], (rows == _END_ROW).nonzero()[0]
        units = np.arange(len(texts)).repeat(ends - starts + 1)
        words, lemmas, classes, is_word = (fact.take(rows) for fact in self._facts)
        return Tokens(self, units, starts, ends, words, lemmas, classes, is_word > 0, self._votes, padded)

    def _learn_chunk(self, chunk: str) -> bytes:
        rows = array("i")
        for word in self._tokenize(chunk):
            if word not in self._rows:
                self._rows[word] = len(self._rows)
                self._new_words.append(word)
            rows.append(self._rows[word])
        packed = rows.tobytes()
        if len(chunk) < 100:
            self._chunks[chunk] = packed
        return packed

    def _learn_new_words(self) -> None:
        if not self._new_words:
            return
        words, self._new_words = self._new_words, []
        known, total = len(self._rows) - len(words), len(self._rows)
        if total > self._votes.shape[1]:
            self._facts = _widened(self._facts, known, max(2 * total, MAX_WORDS))
            self._votes = _widened(self._votes, known, max(2 * total, MAX_WORDS))
        forms = [normal_form(word) for word in words]
        lemmas = list(map(self._english.lemmas.get, forms, forms))
        classes = list(map(self._english.word_class, forms))
        is_word = [form not in (START, END) and any(map(str.isalnum, form)) for form in forms]
        self._facts[:, known:total] = symbols(forms), symbols(lemmas), symbols(classes), is_word
        self.spellings.update(zip(self._facts[:3, known:total].ravel().tolist(), forms + lemmas + classes, strict=True))
        self._votes[:, known:total] = self._english.votes(words, forms).swapaxes(0, 1)


def _widened(table: np.ndarray, used: int, width: int) -> np.ndarray:
    # The system lends memory only as it is written, so the spare columns cost nothing.
    wider = np.empty((table.shape[0], width, *table.shape[2:]), table.dtype)
    wider[:, :used] = table[:, :used]
    return wider
