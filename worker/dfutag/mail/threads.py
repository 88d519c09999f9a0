"""Finds an event's thread from the event alone, so that the answer is the same offline and on any partition."""

import re

from xxhash import xxh3_128_hexdigest

from dfutag.schemas.events import Email, Event, encode_event

_LONGEST_ID = 998  # RFC 5322's longest line
_BRACKETED = re.compile(rf"<[^<>]{{1,{_LONGEST_ID}}}>")


def message_ids(header: str | None, bare: bool = False) -> list[str]:
    """The ids in a header, in angle brackets. Without brackets, a word counts if it has an @ or `bare` is set."""
    if not header:
        return []
    ids = ["".join(found.split()) for found in _BRACKETED.findall(header)]
    ids = ids or [f"<{word.strip('<>,')[:_LONGEST_ID]}>" for word in header.split() if bare or "@" in word]
    return [found for found in ids if found != "<>"]


def canonical_id(written: str | None) -> str | None:
    """One spelling for an id, since JSON producers differ on whether to keep its angle brackets."""
    return next(iter(message_ids(written)), None) or (written or "").strip().strip("<>") or None


def thread_of(event: Event) -> str:
    """`thread_id`, else the first reference, else the parent's id, else the message's own id or its content's hash."""
    if event.thread_id:
        return event.thread_id
    assert isinstance(event, Email)
    candidates = map(canonical_id, (*event.references, event.in_reply_to, event.message_id))
    return next(filter(None, candidates), None) or f"<{xxh3_128_hexdigest(encode_event(event))}@dfutag>"


def parent_of(email: Email) -> str | None:
    """The id of the message that this one answers."""
    return canonical_id(email.in_reply_to or (email.references[-1] if email.references else None))
