"""Feature templates over tokens. Each reads a whole batch at once and lists its features as tuples of symbols.

A bundle stores hashes of a template's name and symbols, so a template that changes its meaning needs a new name.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dfutag.tagging.batch import Batch
from dfutag.tagging.hashing import Part
from dfutag.tagging.unit_features import TRAITS, UNIT_TEMPLATES, size_class
from dfutag.text.symbols import Indices, Symbols, symbol, symbols

NGRAM_SIZES = (1, 2, 3, 4, 5)


class Features(NamedTuple):
    units: Indices  # (features,) the unit that has each feature
    parts: list[Part]  # each (features,); symbols, or small counts


Template = Callable[[Batch], Features]
Shared = TypeVar("Shared")

_QUESTION_MARK = symbol("?")

# Words that tend to mark who is to do what: persons, modals, and the verbs and adverbs of asking and promising.
_CUE_WORDS = (
    "? i we me us you your please pls kindly if whether not n't will 'll would 'd can could should must need needs "
    "let 's know want like wonder wondering hope suggest appreciate thanks thank sorry questions any what when where "
    "who how why which asap call send tell advise confirm attached going free"
)
_CUES = np.sort(symbols(_CUE_WORDS.split()))
_LEAD_INS = np.sort(symbols(['"', "-", "--", "so", "then", "just", "also", "now", "simply", "first"]))


def _once_a_batch(compute: Callable[[Batch], Shared]) -> Callable[[Batch], Shared]:
    def remembered(batch: Batch) -> Shared:
        if compute not in batch.memo:
            batch.memo[compute] = compute(batch)
        shared: Shared = batch.memo[compute]
        return shared

    return remembered


def _among(wanted: Symbols, words: Symbols) -> NDArray[np.bool_]:
    """As `np.isin` for sorted `wanted`, without its set-up cost."""
    found: NDArray[np.bool_] = wanted.take(wanted.searchsorted(words), mode="clip") == words
    return found


def _windows(units: Indices, sequence: Symbols, size: int) -> Features:
    """Every run of `size` symbols that lies within one unit."""
    if size == 1:
        return Features(units, [sequence])
    count = max(len(sequence) - size + 1, 0)
    firsts = (units[:count] == units[size - 1 :]).nonzero()[0]
    return Features(units[firsts], [sequence[step:][firsts] for step in range(size)])


def _ngrams(kind: str, size: int, batch: Batch) -> Features:
    tokens = batch.tokens
    return _windows(tokens.units, getattr(tokens, kind), size)


def _edge(kind: str, first: bool, batch: Batch) -> Features:
    tokens = batch.tokens
    if first:
        places = tokens.starts + 1
    else:
        places = tokens.ends - 1
        places -= ~tokens.is_word[places] & (batch.lengths > 1)
    return Features(batch.units, [getattr(tokens, kind)[places]])


def _count(batch: Batch, marked: NDArray[np.bool_], most: int) -> Part:
    return np.minimum(np.bincount(batch.tokens.units[marked], minlength=len(batch.units)), most)


def _modals(batch: Batch) -> Features:
    return Features(batch.units, [_count(batch, batch.tokens.tagged_as("modal"), 3)])


def _question_mark(batch: Batch) -> Features:
    return Features(batch.units, [_count(batch, batch.tokens.words == _QUESTION_MARK, 1)])


def _first_of(marked: NDArray[np.bool_], batch: Batch) -> Indices:
    """The place of each unit's first marked token, or of its </s>."""
    marked[batch.tokens.ends] = True
    places = marked.nonzero()[0]
    return places[places.searchsorted(batch.tokens.starts)]


def _first_verb_position(batch: Batch) -> Features:
    places = _first_of(batch.tokens.tagged_as("verb"), batch)
    return Features(batch.units, [size_class(places - batch.tokens.starts), batch.tokens.tags[places]])


def _first_verb(batch: Batch) -> Features:
    return Features(batch.units, [batch.tokens.words[_first_of(batch.tokens.tagged_as("verb"), batch)]])


@_once_a_batch
def _leads_in(batch: Batch) -> NDArray[np.bool_]:
    return batch.tokens.tagged_as("break") | _among(_LEAD_INS, batch.tokens.words)


@_once_a_batch
def _clause_starts(batch: Batch) -> Indices:
    """Wherever they are in the unit: "..., so please send" opens like "Please send"."""
    leads_in = _leads_in(batch)
    starts: Indices = 1 + (leads_in[:-1] & ~leads_in[1:] & batch.tokens.is_word[1:]).nonzero()[0]
    return starts


@_once_a_batch
def _main_starts(batch: Batch) -> Indices:
    """Where each unit opens, once past any "So," "Also," or name that it calls."""
    tokens = batch.tokens
    calls = np.append(tokens.tagged_as("name")[:-1] & ~tokens.is_word[1:], False)
    return _first_of(tokens.is_word & ~(calls | _leads_in(batch)), batch)


def _opening(starts_of: Callable[[Batch], Indices], kinds: tuple[str, ...], batch: Batch) -> Features:
    """The first tokens of some clauses, each as its own kind of symbol."""
    tokens, starts = batch.tokens, starts_of(batch)
    units = tokens.units[starts]
    ends = tokens.ends[units]
    return Features(units, [getattr(tokens, kind)[np.minimum(starts + step, ends)] for step, kind in enumerate(kinds)])


@_once_a_batch
def _is_cue(batch: Batch) -> NDArray[np.bool_]:
    marked = _among(_CUES, batch.tokens.words)
    marked[batch.tokens.starts] = marked[batch.tokens.ends] = True
    return marked


def _cue_pairs(batch: Batch) -> Features:
    """Two cue words in order, with up to five others between them."""
    marked = _is_cue(batch)
    units, cues = batch.tokens.units[marked], batch.tokens.words[marked]
    pairs = [(units[:-gap] == units[gap:]).nonzero()[0] for gap in range(1, 7)]
    firsts = np.concatenate(pairs)
    seconds = np.concatenate([places + gap for gap, places in enumerate(pairs, start=1)])
    return Features(units[firsts], [cues[firsts], cues[seconds]])


def _skeleton(kind: str, size: int, batch: Batch) -> Features:
    """N-grams of only the cue words, pronouns and verbs, which show who does what however long the phrases are."""
    tokens = batch.tokens
    verbs, cues = tokens.tagged_as("verb"), _is_cue(batch)
    kept = cues | verbs | tokens.tagged_as("pronoun")
    return _windows(tokens.units[kept], np.where(verbs & ~cues, getattr(tokens, kind), tokens.words)[kept], size)


NGRAM_KINDS = ("words", "tags", "mixed")

TEXT_TEMPLATES: dict[str, Template] = {
    **{f"{kind}{size}": partial(_ngrams, kind, size) for kind in NGRAM_KINDS for size in NGRAM_SIZES},
    "first_tag": partial(_edge, "tags", True),
    "last_tag": partial(_edge, "tags", False),
    "first_lemma": partial(_edge, "lemmas", True),
    "last_lemma": partial(_edge, "lemmas", False),
    "modals": _modals,
    "question_mark": _question_mark,
    "first_verb_position": _first_verb_position,
    "first_verb": _first_verb,
    "clause_word": partial(_opening, _clause_starts, ("words", "tags")),
    "clause_words": partial(_opening, _clause_starts, ("words", "words")),
    "clause_shape": partial(_opening, _clause_starts, ("mixed", "mixed", "mixed")),
    "clause_tag": partial(_opening, _clause_starts, ("tags",)),
    "clause_class": partial(_opening, _clause_starts, ("classes", "classes")),
    "main_class": partial(_opening, _main_starts, ("classes",)),
    "main_classes": partial(_opening, _main_starts, ("classes", "classes")),
    "main_tag": partial(_opening, _main_starts, ("tags",)),
    "main_shape": partial(_opening, _main_starts, ("classes", "mixed")),
    "main_words": partial(_opening, _main_starts, ("words", "words")),
    "main_words3": partial(_opening, _main_starts, ("words", "words", "lemmas")),
    "cue_pair": _cue_pairs,
    "skeleton2": partial(_skeleton, "lemmas", 2),
    "skeleton3": partial(_skeleton, "tags", 3),
}

TEMPLATES = (*TEXT_TEMPLATES, *UNIT_TEMPLATES)


def features_of(name: str, batch: Batch) -> Features:
    """Any template's features for the whole batch, given the acts that the batch now holds."""
    if name in UNIT_TEMPLATES:
        return Features(batch.units, [TRAITS[trait](batch) for trait in UNIT_TEMPLATES[name]])
    return TEXT_TEMPLATES[name](batch)
