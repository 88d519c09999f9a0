"""Marks what others wrote: quoted lines, the attributions above them, and history that follows a header block."""

import re
from functools import lru_cache

from dfutag.mail.lines import Lines, Mark, ZoneKind
from dfutag.mail.phrases import (
    ADDRESS,
    ASKS,
    ATTRIBUTION_ENDS,
    DATE,
    END_OF_HISTORY,
    FIELD,
    OPENER,
    SEPARATOR,
    TIME,
    says_wrote,
)

_PREFIXED = Mark(ZoneKind.QUOTED, "starts with a quote mark")
_REWRAPPED = Mark(ZoneKind.QUOTED, "the end of a quoted line that was wrapped again")
_ATTRIBUTION = Mark(ZoneKind.ATTRIBUTION, "says who wrote what follows")
_HEADERS = Mark(ZoneKind.ATTRIBUTION, "the headers of an earlier message")
_EARLIER = Mark(ZoneKind.QUOTED, "follows the heading of an earlier message")
_FORWARDED = Mark(ZoneKind.FORWARDED, "follows a forwarding line")

_LONE = re.compile(rb"(?<!\x01)\x01(?!\x01)|(?<=\x01)\x00(?=\x01)")  # one line, quoted or not, between two unlike it
_NOT_A_QUOTE = re.compile(r">(?:From |=| ?[$€£]\d|\d)")
_OTHER_PREFIX = re.compile(r"\||[A-Za-z]{1,12}> |: |&gt;")
_MOST_PREFIXES = 10  # with more kinds in one message, each quote ends at its first unmarked line
_PLAIN_DATE = re.compile(r"\W*(?:dat|fecha|дата)", re.IGNORECASE)
_ENDS_WITH_ADDRESS = re.compile(r"@[\w.-]{1,80}[>)\] ]{0,3}[:：]?$")
_MAY_WRAP = ("from", "to", "cc")
_RULE = re.compile(r"[-_=*]{4,}$")
_STAMP = re.compile(r"\d[-./]\d\d?[-./]\d{2,4},?\s+\d\d?:\d\d(?::\d\d)?(?:\s?[AP]M)?(?: [A-Z]{2,4})?")
_ANSWERS_BELOW = re.compile(r"in-?line|(?:answers|comments|responses|replies|notes)\b.{0,20}\b(?:below|in \w+)", re.I)
_INITIALLED = re.compile(r"\[(?!cid:|image|mailto|EXT)[A-Z][A-Za-z. ]{1,20}\]:? *[A-Za-z]")


def mark_history(lines: Lines) -> None:
    _mark_prefixed(lines)
    resume, written = 0, False
    searched: dict[str, int] = {}
    for number in lines.open_numbers():
        if number < resume or lines.marks[number] or not _may_introduce_history(lines.texts[number]):
            continue
        if heading := _heading_at(lines, number):
            start, end, body = heading
            lines.mark(start, end, _HEADERS)
            resume = end if _quote_follows(lines, end - 1) else _mark_unprefixed(lines, start, end, body)
        elif (first := _attribution_ending_at(lines, number)) is not None:
            lines.mark(first, number + 1, _ATTRIBUTION)
            written = written or any(lines.is_open(above) for above in range(resume, first))
            resume = number + 1
            # With nothing above it and no quote marks below, the reply is somewhere in what follows: keep it all.
            if not _mark_other_prefix(lines, number, searched) and written and not _quotes_inline(lines, number):
                resume = _mark_unprefixed(lines, first, number + 1, _EARLIER)


def _may_introduce_history(text: str) -> bool:
    """A quick test that most lines fail, and no heading or end of an attribution does."""
    return ":" in text or "@" in text or "：" in text or text[0] in "-_=*#—" or text.endswith(ATTRIBUTION_ENDS)


def _mark_prefixed(lines: Lines) -> None:
    texts, marks = lines.texts, lines.marks
    marks[:] = [_PREFIXED if text and text[0] == ">" else None for text in texts]
    if not any(marks):
        return
    quoted = bytes(map(bool, marks))
    for lone in _LONE.finditer(quoted):
        number = lone.start()
        if quoted[number] and _NOT_A_QUOTE.match(texts[number]):
            marks[number] = None
        elif not quoted[number] and texts[number] and _is_overflow(texts[number - 1], texts[number]):
            marks[number] = _REWRAPPED


def _is_overflow(above: str, text: str) -> bool:
    cut_off = len(above) + len(text.split()[0]) >= 68 and above[-1] not in ".?!:" and not ASKS.search(text)
    return cut_off and (not text[0].isupper() or (len(text) < 25 and text[-1] not in ".?!"))


def _quote_follows(lines: Lines, number: int) -> bool:
    below = lines.next_text(number)
    return below is not None and lines.marks[below] is _PREFIXED


def _quotes_inline(lines: Lines, number: int) -> bool:
    """Whether the quote that this attribution introduces is marked, though the sender may have written above it."""
    for below in range(number + 1, min(number + 30, len(lines))):
        if lines.marks[below] is _PREFIXED:
            return True
        if lines.texts[below] and (says_wrote(lines.texts[below]) or FIELD.match(lines.texts[below])):
            break
    return False


def _mark_other_prefix(lines: Lines, number: int, searched: dict[str, int]) -> bool:
    """Under an attribution, "|" or initials are quote marks too, up to the next attribution.

    `searched` has the line up to which each such mark has been looked for, which keeps this linear.
    """
    below = lines.next_text(number)
    if below is None or not (found := _OTHER_PREFIX.match(lines.texts[below])):
        return False
    if number >= searched.get(prefix := found[0].rstrip(), 0):
        for other in range(below, len(lines)):
            if (text := lines.texts[other]).startswith(prefix):
                lines.marks[other] = _PREFIXED
            elif len(searched) > _MOST_PREFIXES or says_wrote(text) or (text.endswith(":") and ADDRESS.search(text)):
                break
        searched[prefix] = other
    return True


@lru_cache(64)  # headings that are close together ask about the same lines
def _promises_answers_below(text: str) -> bool:
    return bool(_ANSWERS_BELOW.search(text))


def _mark_unprefixed(lines: Lines, heading: int, start: int, mark: Mark) -> int:
    """Mark history that has no quote marks, and return the line at which the sender may take up again."""
    texts = lines.texts
    end = next((n + 1 for n in range(start, len(lines)) if END_OF_HISTORY.match(texts[n])), len(lines))
    lines.marks[start:end] = [mark] * (end - start)
    if any(map(_promises_answers_below, texts[max(heading - 30, 0) : heading])):
        answering = False
        for number in range(start, end):
            if SEPARATOR.match(texts[number]) or ((field := FIELD.match(texts[number])) and field["from"]):
                break
            answering = bool(_INITIALLED.match(texts[number])) or (answering and len(texts[number - 1]) > 60)
            if answering:
                lines.marks[number] = None
    return end


def _attribution_ending_at(lines: Lines, last: int) -> int | None:
    """The first line of the "On Monday, Ana wrote:" that ends on this line, however it wraps."""
    texts = lines.texts
    dangling = "".join(texts[last + 1 : last + 2]) in (">:", "> wrote:", ">> wrote:")
    if not dangling and not texts[last].endswith(ATTRIBUTION_ENDS):
        return None
    first = last
    while not OPENER.match(texts[first]) or (first == last and texts[first][0].isdigit() and len(texts[first]) < 9):
        if last - first == 3 or not lines.is_open(first - 1) or texts[first - 1][-1] in "?!:":
            first = last - (len(texts[last].split()) <= 2 and lines.is_open(last - 1) and "<" in texts[last - 1])
            break
        first -= 1
    if lines.is_open(first - 1) and texts[first - 1].endswith(",") and OPENER.match(texts[first - 1]):
        first -= 1
    whole = " ".join(texts[first : last + 1])
    opens, wrote = OPENER.match(whole), says_wrote(whole)
    addressed = ADDRESS.search(whole) if wrote else _ENDS_WITH_ADDRESS.search(whole)
    if not (wrote or addressed) or ASKS.search(whole):
        return None
    dated, timed = DATE.search(whole), TIME.search(whole)
    if opens and dated and ((wrote and (timed or addressed or "you wrote" in whole)) or (addressed and timed)):
        return first
    below = lines.next_text(last)
    if below is None or not (lines.marks[below] is _PREFIXED or _OTHER_PREFIX.match(texts[below])):
        return first if wrote and addressed and (timed or whole[0] == "-") else None
    # Without a date or an address, only a bare name and verb is the client's wording and not the sender's.
    bare = len(whole.split()) <= 5 and "?" not in whole
    return (
        first
        if (wrote and (opens or addressed or bare or (dated and timed))) or (addressed and (dated or bare))
        else None
    )


def _heading_at(lines: Lines, number: int) -> tuple[int, int, Mark] | None:
    """The separator or header block that this line belongs to: its first line, its end, and what follows it."""
    text = lines.texts[number]
    if separator := SEPARATOR.match(text):
        below = lines.next_text(number)
        end = _header_block(lines, below)[0] if below is not None and FIELD.match(lines.texts[below]) else number + 1
        return number, end, _FORWARDED if separator["forwarded"] or separator["begun"] else _EARLIER
    if not (field := FIELD.match(text)) or field["cc"]:
        return None
    end, fields = _header_block(lines, number)
    above = lines.next_text(number, -1)
    ruled = above is not None and bool(_RULE.match(lines.texts[above]))
    start = above if ruled and above is not None else number
    if "from" in fields:
        addressed = bool(ADDRESS.search(fields["from"]))
        timed = bool(TIME.search(fields.get("date", "")) or _STAMP.search(fields["from"]))
        # An itinerary or a memo has such fields too, but not with an address or a time of sending and a subject.
        sent = "date" in fields and (ruled or (timed and not _PLAIN_DATE.match(fields["date"])))
        if addressed + timed + sent + ("subject" in fields) >= 2 and ("date" in fields or timed or ruled):
            return start, end, _EARLIER
    elif {"to", "subject"} <= fields.keys() and (stamp := _stamp_above(lines, number)) is not None:
        return stamp, end, _EARLIER
    return None


def _header_block(lines: Lines, start: int) -> tuple[int, dict[str, str]]:
    """The end of the run of header fields that starts here, and each field's text."""
    fields: dict[str, str] = {}
    name, end, blanks = "", start, 0
    for number in range(start, min(start + 200, len(lines))):
        text = lines.texts[number]
        if not text:
            blanks += 1
            if blanks > 3 or ("subject" in fields and "from" in fields and "to" in fields):
                break
            continue
        field = FIELD.match(text)
        if field and (field.lastgroup not in fields or field.lastgroup == "cc"):
            name = field.lastgroup or ""
        elif field or blanks or lines.marks[number] or not (name in _MAY_WRAP or fields[name].endswith(":")):
            break
        fields[name] = (fields.get(name, "") + " " + text)[:400]
        end, blanks = number + 1, 0
    return end, fields


def _stamp_above(lines: Lines, number: int) -> int | None:
    """Lotus Notes puts no From: line above To:, only the sender's name and the time."""
    above = [line for line in range(number - 1, max(number - 9, -1), -1) if lines.is_open(line)][:5]
    for place, line in enumerate(above):
        stamp = _STAMP.search(" ".join(lines.texts[line : min(line + 2, number)]))
        if stamp and stamp.start() < len(lines.texts[line]):
            names = [name for name in above[place + 1 : place + 3] if lines.texts[name][-1] not in ".?!"]
            if stamp.start() > 3 or line - 1 not in names:
                return line
            return line - 2 if line - 2 in names and lines.texts[line - 1].lower().startswith("sent by") else line - 1
    return None
