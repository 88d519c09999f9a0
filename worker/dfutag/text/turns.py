"""Cuts a dialog turn into units."""

import re
from collections.abc import Sequence
from functools import lru_cache

from dfutag.text.sentences import AFTER_END_MARK, END_MARKS, Span, pieces

_RESPONSE = r"(?:yeah|yes|yep|no|nope|okay|ok|right|uh-huh|huh-uh|sure|exactly|all right|alright|hi|hello|thanks)"
_FILLER = r"(?:(?:oh|well|uh|um|so|and|but),? ){0,2}"
_SUBJECT = r"(?:I|i|we|you|he|she|it|they|there|that's|then|now)\b"

# "Yeah, that's true": the response answers what came before, and the rest is a new act.
_OPENING_RESPONSE = re.compile(
    rf"{_FILLER}{_RESPONSE}(?:,(?! +(?:please|thanks?|sir|ma'am)\b[^,]{{0,5}}$)|(?= (?:I|we|it's|that's|but)\b))( +)",
    re.IGNORECASE,
)
_NEW_CLAUSE = (
    rf"(?<=,)(?= +(?:but\b|(?:and|so),? (?:(?:uh|um|you know|so),? ){{0,2}}{_SUBJECT}|(?:so|yeah|uh-huh)\.))"
    r"(?<!\b[Uu][hm],)(?<!\b(?:[Aa]nd|[Bb]ut),)(?<!\b(?:[Ss]o|[Oo]h),)"
)
_BOUNDARY = re.compile(rf"[{END_MARKS},](?:{_NEW_CLAUSE}|(?<!,)(?:{AFTER_END_MARK}))(\s*)")
_SHORT = 16  # a third of all turns are "Uh-huh." and its like
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


def cut_turn(text: str) -> Sequence[Span]:
    """Sentences and lines, with an opening response and each conjoined clause as units of their own."""
    return _cut_short_turn(text) if len(text) <= _SHORT else _cut(text)


def _cut(text: str) -> list[Span]:
    if "\n" not in text and text[:1].strip() and text[-1].strip():
        return _cut_line(text, 0, len(text))
    return [span for line in _LINE.finditer(text) for span in _cut_line(text, *line.span())]


def _cut_line(text: str, start: int, end: int) -> list[Span]:
    if response := _OPENING_RESPONSE.match(text, start, end):
        return [(start, response.start(1)), *pieces(_BOUNDARY, text, response.end(), end)]
    return pieces(_BOUNDARY, text, start, end)


_cut_short_turn = lru_cache(maxsize=4096)(_cut)
