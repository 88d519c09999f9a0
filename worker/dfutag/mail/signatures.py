"""Marks signature blocks. A closing and the name under it stay authored, and so does a postscript."""

import re

from dfutag.mail.lines import Lines, Mark, ZoneKind
from dfutag.mail.phrases import ASKS
from dfutag.text.prose import CLOSING

_DELIMITED = Mark(ZoneKind.SIGNATURE, "follows a signature delimiter")
_CARD = Mark(ZoneKind.SIGNATURE, "a name with title or contact details")

_LONGEST_BLOCK = 24  # lines with text

_DELIMITERS = frozenset(["--", "__", *("—" * length for length in range(1, 12))])
_RULE = re.compile(r"[-_=*~+—. ]{2,}$")
_POSTSCRIPT = re.compile(r"(?:p\.? ?){1,3}s\b|btw\b|n\.?b\b|edit:|update:", re.IGNORECASE)
_WORD = r"(?:St\.|[A-ZÀ-ÞА-Я][\w'’-]{1,20}|(?:[A-Z]\.?){1,2})"
_NAME = re.compile(
    rf"[-*_/~ ]{{0,3}}{_WORD}(?: (?:(?:van|von|de|der|den|da|la|le) ){{0,2}}{_WORD}){{0,3}}[*_]{{0,2}}"
    r"(?P<more>\s*(?:,|\||[-–] |<|\().*)?$"
)
_CONTACT = re.compile(
    r"\d{3}[-. )]{1,2}\d{3}[-. ]\d{4}|\+\d[\d ().-]{7}|\b0\d{2,4}[ /-]\d{3}|\w@\w|https?://|www\.|\b[A-Z]{2},? +\d{5}"
    r"|\b(?i:tel|phone|fax|mobile|cell|ext|office|direct)\b\W{0,4}\d|\b[xX]\d-?\d{3}|^@\w+ ?\|"
)
_ROLE = re.compile(
    r"\b(?:manager|director|engineer|developer|architect|president|analyst|assistant|counsel|specialist|consultant|"
    r"coordinator|administrator|officer|associate|attorney|partner|founder|professor|scientist|researcher|head of|"
    r"lead|ceo|cto|cfo|coo|vp|inc|corp|corporation|llc|llp|ltd|gmbh|university|institute|department)\b",
    re.IGNORECASE,
)
_HAS_OBJECT = re.compile(r"[a-z] (?:the|an?|my|your|our|them|us|him|her) ")
_SENTENCE = re.compile(
    r"\?\s|\?$|\b(?:I|[Ww]e|[Yy]ou|[Ii]t|me|is|are|was|will|can|have|has|not|this|that|[Pp]lease|should|would)\s"
    r"|^(?:[-*•]|\d\d?[.)]|\[\d\d?\]) "
    r"|^(?:Call|Send|See|Ask|Use|Try|Check|Contact|Email|Meet|Review|Sign|Join|Add|Invite) "
)


def mark_signatures(lines: Lines) -> None:
    block: list[int] = []
    for number in lines.open_numbers():
        is_postscript = _POSTSCRIPT.match(lines.texts[number])
        if block and (is_postscript or any(lines.marks[block[-1] + 1 : number])):
            _mark_end_of(lines, block[-_LONGEST_BLOCK:])
            block = []
        if not is_postscript:
            block.append(number)
    _mark_end_of(lines, block[-_LONGEST_BLOCK:])


def _mark_end_of(lines: Lines, block: list[int]) -> None:
    """Look for a signature in the last lines of a stretch of authored text."""
    for place, number in enumerate(block):
        if lines.texts[number] in _DELIMITERS and _mark_delimited(lines, block[place:]):
            block = block[:place]
            break
    _mark_card(lines, block)


def _mark_delimited(lines: Lines, block: list[int]) -> bool:
    texts = [lines.texts[number] for number in block[1:]]
    standard = lines.raw[block[0]].rstrip("\r") == "-- "
    if not standard and texts and _is_sentence(texts[0]):
        return False
    # People do go on writing below their signatures.
    kept = (place for place, number in enumerate(block) if _asks_the_reader(lines.raw[number][:400]))
    end = next(kept, len(block))
    while 2 < end < len(block) and block[end - 1] == block[end] - 1 and len(lines.texts[block[end - 1]]) > 55:
        end -= 1
    if not standard and sum(bool(_is_sentence(text)) for text in texts[: end - 1]) > 2:
        return False
    lines.mark(block[0], block[end - 1] + 1, _DELIMITED)
    return True


def _is_sentence(text: str) -> bool:
    return bool(_SENTENCE.search(text) or (_HAS_OBJECT.search(text) and not _ROLE.search(text)))


def _asks_the_reader(line: str) -> bool:
    """A standing plea in a signature tends to come with contact details, or set off to the right."""
    return bool(ASKS.search(line)) and not _CONTACT.search(line) and not line.startswith((" " * 8, "\t"))


def _mark_card(lines: Lines, block: list[int]) -> None:
    texts = [lines.texts[number] for number in block]
    top = len(block)
    while top and _could_be_on_card(texts[top - 1]):
        top -= 1
    for place in range(top, len(block)):
        name = _NAME.match(texts[place])
        if not name:
            continue
        above = texts[place - 1] if place else ""
        if above.endswith(":"):
            return  # an address or a contact that the sender is passing on
        signs_off = bool(CLOSING.fullmatch(above))
        if not signs_off and place and block[place - 1] == block[place] - 1 and len(above) > 55 and above[-1].isalpha():
            continue  # the end of a wrapped sentence
        details = [name["more"] or "", *texts[place + 1 :]]
        if not any(_CONTACT.search(text) or _ROLE.search(text) for text in details):
            return
        alone = " " not in texts[place] or signs_off
        first = place + (alone and not name["more"])
        if first < len(block) and (place or len(block) > 2):
            lines.mark(block[first], block[-1] + 1, _CARD)
        return


def _could_be_on_card(text: str) -> bool:
    if text.endswith(":") or _is_sentence(text) or (CLOSING.match(text) and not _ROLE.search(text)):
        return False
    return (len(text) <= 70 and text.count(" ") <= 9) or bool(_RULE.match(text) or _CONTACT.search(text))
