"""Cuts written prose into units: sentences, greetings, closings and list items, with hard-wrapped lines rejoined."""

import re
from collections.abc import Iterator

from dfutag.text.sentences import AFTER_END_MARK, END_MARKS, Span, pieces, trimmed

_NARROWEST_WRAP, _WIDEST_WRAP = 58, 110

_HELLO = r"(?i:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day))\b"
_NAME = r"(?:[A-Z][\w.'’-]{0,20}|all|there|everyone|everybody|team|folks|guys|list|again|and|&)"
_GREETING_LINE = re.compile(
    rf"{_HELLO}(?:,? [^\s,]{{1,20}}){{0,3}}\s?[,:!.]?|{_NAME}(?:[ /,]{{1,2}}{_NAME}){{0,2}}[,:]"
)
_OPENING_GREETING = re.compile(rf"{_HELLO}(?: {_NAME}){{0,3}}(?:[,:]| --?)(\s+)(?=\S+\s+\S)")
CLOSING = re.compile(
    r"(?i:(?:(?:many|with|best|kind|kindest|warm|warmest|all the|yours|very|thanks (?:and|&)) ){0,3}"
    r"(?:thanks?(?: you)?|thx|tia|regards|rgds|wishes|best|cheers|sincerely|faithfully|truly|love|take care|br)"
    r"(?: (?:again|in advance|so much|very much|a lot|yours)){0,2})\s?[,.!]{0,3}"
)
_LIST_MARK = re.compile(r"(?:[-*+•·◦▪‣–—]{1,2}|\(?\d{1,2}[.)]|\(?[a-h]\)|[a-h]\.)\s+(?=\S)")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_BOUNDARY = re.compile(rf"[{END_MARKS}](?:{AFTER_END_MARK})(\s*)")
_SAYS_SOMETHING = re.compile(r"[^\W_]|[?\u2600-\u27bf\U0001f300-\U0001faff]")
_UNFINISHED = re.compile(
    r"(?:[,(&]|\b(?:the|a|an|of|to|for|with|and|or|in|on|at|by|from|that|is|are|my|your|our|if|but))\Z"
)


def cut_prose(text: str, start: int, end: int) -> list[Span]:
    spans: list[Span] = []
    for first, last in _passages(text, start, end):
        if greeting := _OPENING_GREETING.match(text, first, last):
            spans.append((first, greeting.start(1)))
            first = greeting.end()
        spans += pieces(_BOUNDARY, text, first, last)
    return [trimmed(text, *span) for span in spans if _SAYS_SOMETHING.search(text, *span)]


def _passages(text: str, start: int, end: int) -> Iterator[Span]:
    """Runs of lines that are one line to their writer, without any list mark."""
    first = last = start
    above = ""
    for match in _LINE.finditer(text, start, end):
        line, mark = match[0], _LIST_MARK.match(match[0])
        if not (above and _continues(above, text[last : match.start()], line, bool(mark))):
            if above:
                yield first, last
            first = match.start() + (mark.end() if mark else 0)
        above, last = line, match.end()
    if above:
        yield first, last


def _continues(above: str, gap: str, line: str, listed: bool) -> bool:
    """Whether the break between two lines was put there by wrapping."""
    if listed or not _SAYS_SOMETHING.search(above) or _GREETING_LINE.fullmatch(above):
        return False
    full = len(above) + len(line.split(None, 1)[0]) >= _NARROWEST_WRAP
    breaks = gap.count("\n") or gap.count("\r")
    if breaks > 1:
        # Some gateways double every line break.
        return breaks == 2 and full and line[0].islower() and bool(_UNFINISHED.search(above, len(above) - 6))
    if CLOSING.fullmatch(above) or (CLOSING.fullmatch(line) and not line[0].islower()):
        return False
    if above[-1] == ":":
        return line.startswith(("http", "<http"))
    if _UNFINISHED.search(above, max(len(above) - 6, 0)):
        return True
    if line[0].islower() or line[0] in "<(,.":
        return full or (len(above) > 20 and " " in above and line.split(None, 1)[0].isalpha())
    return full and len(above) <= _WIDEST_WRAP and " " in above and bool(_SAYS_SOMETHING.search(line))
