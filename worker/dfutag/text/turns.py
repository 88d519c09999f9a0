"""Cuts a dialog turn into units."""

import re

from dfutag.text.sentences import AFTER_END_MARK, END_MARKS, Span, pieces

_RESPONSE = r"(?:yeah|yes|yep|no|nope|okay|ok|right|uh-huh|huh-uh|sure|exactly|all right|alright|hi|hello|thanks)"
_FILLER = r"(?:(?:oh|well|uh|um|so|and|but),? ){0,2}"
_SUBJECT = r"(?:I|i|we|you|he|she|it|they|there|that's|then|now)\b"

# "Yeah, that's true": the response answers what came before, and the rest is a new act.
_OPENING_RESPONSE = re.compile(
    rf"{_FILLER}{_RESPONSE}(?:,(?! +(?:please|thanks?|sir|ma'am)\b[^,]{{0,5}}$)|(?= (?:I|we|it's|that's|but)\b))( +)",
    re.IGNORECASE,
)
_NEW_CLAUSE = rf"(?<=,)(?= +(?:and|but|so|because),? (?:(?:uh|um|you know|so),? ){{0,2}}{_SUBJECT})"
_BOUNDARY = re.compile(rf"[{END_MARKS},](?:{_NEW_CLAUSE}|(?<!,)(?:{AFTER_END_MARK}))(\s*)")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


def cut_turn(text: str) -> list[Span]:
    """Sentences and lines, with an opening response and each conjoined clause as units of their own."""
    spans = []
    for line in _LINE.finditer(text):
        start, end = line.span()
        if response := _OPENING_RESPONSE.match(text, start, end):
            spans.append((start, response.start(1)))
            start = response.end()
        spans += pieces(_BOUNDARY, text, start, end)
    return spans
