"""Where sentences end, in writing and in transcribed speech."""

import re
from collections.abc import Iterator

from dfutag.schemas.limits import MAX_UNIT_CHARS

Span = tuple[int, int]
"""Code-point offsets: `text[start:end]`."""

_TITLES = "mr mrs ms dr prof st mt vs cf viz approx pls plz attn dept ref e.g i.e eg ie p.s ps p.p.s"
_SHORTENINGS = (
    "etc inc corp co ltd jr sr no nos ext tel fig vol sec art est min max a.m p.m u.s u.k conf mtg appt "
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri ave blvd esp incl"
)


def _not_after(words: str) -> str:
    """A pattern that fails just past any of these words and its full stop; look-behinds need one length each."""
    by_length: dict[int, list[str]] = {}
    for word in words.split():
        by_length.setdefault(len(word), []).append(re.escape(word))
    return "".join(rf"(?<!\b(?i:{'|'.join(group)})\.)" for group in by_length.values())


_CLOSERS = r"""[)\]"'”’»*_]{0,3}+"""
_SMILEY = r"(?:\s+[:;]-?[()DPp](?!\S))?+"
_NEW_SENTENCE = r"""(?=\s++["'(“]?[A-Z])"""

# Each piece reads on from a mark already matched. The patterns that use them begin with one class of marks,
# which lets the regular expression engine skip all other text in C.
END_MARKS = ".?!…。？！"
AFTER_END_MARK = (
    rf"(?:(?<=[?!]){_CLOSERS}(?!(?<=[)\"”])\s+[a-z])"
    rf"|(?:(?<=\.\.)|(?<=…)){_CLOSERS}{_NEW_SENTENCE}(?!\s+I\b)"
    rf"|(?<=\.)(?=[\s)\]\"'”’»*_])(?<!\.\.)(?<!\. \.)(?! \.){_not_after(_TITLES)}(?<![\s.][A-HJ-Z]\.)(?<!^[A-Z]\.)"
    rf"(?:{_not_after(_SHORTENINGS.replace(' no ', ' '))}(?!(?<=\b[Nn]o\.)\s+\d)|{_NEW_SENTENCE}){_CLOSERS}"
    rf"){_SMILEY}(?=\s)|(?<=[。？！])(?![。？！」』）])"
)


def pieces(boundary: re.Pattern[str], text: str, start: int, end: int) -> list[Span]:
    """Cut trimmed `text[start:end]` at each boundary, whose group 1 is the space that belongs to neither side."""
    spans = []
    for match in boundary.finditer(text, start, end):
        stop, resume = match.span(1)
        spans.append((start, stop))
        start = resume
    if start < end:
        spans.append((start, end))
    if end - spans[0][0] > MAX_UNIT_CHARS:
        return [piece for span in spans for piece in _within_limit(text, *span)]
    return spans


def _within_limit(text: str, start: int, end: int) -> Iterator[Span]:
    while end - start > MAX_UNIT_CHARS:
        space = text.rfind(" ", start + MAX_UNIT_CHARS // 2, start + MAX_UNIT_CHARS)
        stop = space if space > 0 else start + MAX_UNIT_CHARS
        if not text[start:stop].isspace():
            yield trimmed(text, start, stop)
        start = stop
    yield trimmed(text, start, end)


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends; `start >= end` if that is all of it."""
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())
