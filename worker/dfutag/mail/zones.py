"""Divides an email's body into zones, and cuts the authored ones into units. When a rule is unsure, text is kept."""

import re
from dataclasses import dataclass

from dfutag.mail.boilerplate import mark_boilerplate
from dfutag.mail.history import mark_history
from dfutag.mail.html import html_to_text
from dfutag.mail.lines import Lines, Mark, ZoneKind
from dfutag.mail.non_prose import mark_non_prose
from dfutag.mail.signatures import mark_signatures
from dfutag.schemas.events import Email
from dfutag.text.length import check_length
from dfutag.text.prose import cut_prose
from dfutag.text.sentences import Span

_AUTHORED = Mark(ZoneKind.AUTHORED, "no rule leaves it out")
_REPLY_PREFIX = re.compile(r"\s*(?:\[[^\]]*\]\s*)?(?:re|fwd?|aw|wg|sv|vs|tr|rv|回复|转发)\s?(?:\[\d+\])?[:：]", re.I)


@dataclass(frozen=True, slots=True)
class Zone:
    start: int
    end: int
    kind: ZoneKind
    why: str


def body_of(email: Email) -> str:
    """The decoded body, into which the offsets of its units and zones point."""
    if email.html is None or (email.text and not email.text.isspace()):
        return email.text or ""
    return html_to_text(email.html)


def zones_of(body: str) -> list[Zone]:
    """Zones that cover the body from end to end. Blank lines go with the zone above them."""
    lines = Lines(body)
    mark_history(lines)
    mark_non_prose(lines)
    mark_boilerplate(lines)
    mark_signatures(lines)

    zones = []
    current, start, offset = None, 0, 0
    for raw, text, mark in zip(lines.raw, lines.texts, lines.marks, strict=True):
        if text and (mark or _AUTHORED) is not current:
            if current:
                zones.append(Zone(start, offset, *current))
                start = offset
            current = mark or _AUTHORED
        offset += len(raw) + 1
    return [*zones, Zone(start, len(body), *current)] if current else []


def cut_email(email: Email) -> tuple[list[str], list[Span] | None]:
    """The text of each unit, and its place in the body; no places when the subject is all that was written."""
    body = body_of(email)
    zones = zones_of(body)
    authored = [(zone.start, zone.end) for zone in zones if zone.kind is ZoneKind.AUTHORED]
    check_length([body[start:end] for start, end in authored])
    spans = [span for start, end in authored for span in cut_prose(body, start, end)]
    subject = email.subject or ""
    if spans or email.in_reply_to or email.references or _REPLY_PREFIX.match(subject):
        return [body[start:end] for start, end in spans], spans
    if any(zone.kind in (ZoneKind.QUOTED, ZoneKind.FORWARDED) for zone in zones):
        return [], None
    return [subject[start:end] for start, end in cut_prose(subject, 0, len(subject))], None
