"""Reads a raw RFC 5322 message into an email event. Attachments are never decoded."""

import re
from datetime import datetime
from email.utils import parseaddr, parsedate_to_datetime

from fast_mail_parser import ParseError, parse_email

from dfutag.intake.json_events import event_from
from dfutag.intake.mime_parts import END_OF_HEADERS, Part
from dfutag.mail.html import html_to_text
from dfutag.mail.threads import message_ids
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Event
from dfutag.schemas.limits import (
    MAX_BODY_CHARS,
    MAX_HEADER_BYTES,
    MAX_HTML_CHARS,
    MAX_HTML_TAGS,
    MAX_NAME_CHARS,
    MAX_RECORD_BYTES,
    MAX_UNIT_CHARS,
    check_limit,
)

_MAIL_HEADERS = frozenset(("from", "to", "subject", "date", "message-id", "received", "mime-version", "content-type"))
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:From [^\n:][^\n]*\n)?")
# A header that was folded without indenting, which would turn the headers after it into body text.
_STRAY_LINE = re.compile(rb"\n(?![!-9;-~]++ ?:|\s)(?=(?:[^\n]++\n){1,3}[\w-]++:)")
_INLINE_IMAGE = re.compile(rb";base64,[A-Za-z0-9+/=\s&#;%]{100,}+")  # some clients escape it
_WORD = re.compile(r"""[^\s"']+""")


def parse_message(raw: bytes) -> Event:
    """Raise `Rejected` for what is not mail, is over a limit, or has a body that cannot be decoded."""
    check_limit(len(raw), MAX_RECORD_BYTES, "bytes")
    try:
        raw = _tidied(raw)
        root = Part(raw, 0, len(raw))
        headers = root.headers
        if _MAIL_HEADERS.isdisjoint(headers):
            raise Rejected(Reason.INVALID_MAIL, "neither a JSON event nor mail: it has no From, Subject or like header")
        text = _text_of(root)
    except ParseError as error:
        raise Rejected(Reason.INVALID_MAIL, f"a MIME part cannot be read ({type(error).__name__})") from None
    sender = headers.get("from", "")[:MAX_NAME_CHARS]
    return event_from(
        {
            "type": "email",
            "message_id": next(iter(message_ids(headers.get("message-id"), bare=True)), None),
            "in_reply_to": next(iter(message_ids(headers.get("in-reply-to"))), None),
            "references": message_ids(headers.get("references")),
            "sender": _address(sender),
            "subject": " ".join(headers.get("subject", "")[:MAX_UNIT_CHARS].split()) or None,
            "timestamp": _date(headers.get("date", "")),
            "text": text,
        }
    )


def _tidied(raw: bytes) -> bytes:
    if b"\n" not in raw:
        raw = raw.replace(b"\r", b"\n")
    start = preamble.end() if (preamble := _PREAMBLE.match(raw)) else 0
    end = blank.start() if (blank := END_OF_HEADERS.search(raw, start)) else start
    check_limit(end - start, MAX_HEADER_BYTES, "bytes of headers")
    head, strays = _STRAY_LINE.subn(b"\n ", raw[start:end])
    return head + raw[end:] if start or strays else raw


def _address(mailbox: str) -> str | None:
    # Encoded names arrive decoded, so they may hold bare commas that would end the address early.
    _, bracket, rest = mailbox.rpartition("<")
    address = rest.partition(">")[0] if bracket else parseaddr(mailbox[:200])[1]
    return (address if "@" in address else mailbox).strip() or None


def _date(header: str) -> datetime | str | None:
    """A date that cannot be read must not cost the message."""
    try:
        return parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        try:
            return datetime.fromisoformat(header.strip())
        except ValueError:
            return None


def _text_of(part: Part) -> str:
    if part.kind.startswith("multipart/"):
        if not (children := list(part.children())):
            raise Rejected(Reason.INVALID_MAIL, "a multipart body has no parts: its boundary is missing or wrong")
        inline = [child for child in children if not child.is_attachment]
        if part.kind == "multipart/alternative":
            plain_first = sorted(inline, key=lambda child: child.kind != "text/plain")
            return next((text for text in map(_text_of, plain_first) if text.strip()), "")
        return "\n".join(filter(None, map(_text_of, inline)))
    if part.kind not in ("text/plain", "text/html", "text", ""):
        return ""
    content = part.content()
    if part.kind == "text/html" and len(content) > MAX_BODY_CHARS:
        content = _INLINE_IMAGE.sub(b"", content)
    # No charset has more than four bytes in a character.
    check_limit(len(content) // 4, MAX_BODY_CHARS, "characters")
    text = _decoded(content, _keyword(part, "charset") or "utf-8")
    if part.kind == "text/html":
        part.count(len(text), MAX_HTML_CHARS, "characters of HTML")
        part.count(text.count("<"), MAX_HTML_TAGS, "HTML tags")
        return html_to_text(text)
    part.count(len(text), MAX_BODY_CHARS, "characters")
    return _unflowed(text, _keyword(part, "delsp") == "yes") if _keyword(part, "format") == "flowed" else text


def _keyword(part: Part, parameter: str) -> str | None:
    """Without the stray quotes and comments that some clients put around it."""
    found = _WORD.search(part.parameter(parameter) or "")
    return found[0].lower() if found else None


def _decoded(content: bytes, charset: str) -> str:
    # The parser knows every charset label that mail uses and survives the rest, but decodes only whole messages.
    text = parse_email(b"Content-Type: text/plain; charset=%b\n\n%b" % (charset.encode(), content)).text_plain[0]
    return text.replace("\r\n", "\n")


def _unflowed(text: str, delete_space: bool) -> str:
    """Rejoin the lines of format=flowed text (RFC 3676): one that ends in a space runs on at the same quote depth."""
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        if depth != open_depth or content == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        flows = content.endswith(" ") and content != "-- " and not content.isspace()
        pieces.append(content[:-1] if flows and delete_space else content)
        open_depth = depth if flows else None
    return "".join(pieces)[1:]
