"""Admit: each message gets its identity and its place in its thread, unless the thread has seen it before."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from xxhash import xxh3_128_digest

from dfutag.pipeline.cut import Cut
from dfutag.schemas.state import FINGERPRINT_BYTES, WINDOW, ThreadState

_KEPT_FINGERPRINTS = slice((1 - WINDOW) * FINGERPRINT_BYTES, None)


class Message(Struct, frozen=True, gc=False):
    cut: Cut
    digest: bytes
    position: int  # in its thread
    fingerprints: bytes  # of the thread's latest messages, this one among them


def admit(cuts: Iterable[Cut], states: Mapping[str, ThreadState]) -> list[Message | None]:
    """A message for each cut, or None for a duplicate."""
    admitted: list[Message | None] = []
    progress = {thread_id: (state.message_count, state.fingerprints) for thread_id, state in states.items()}
    for cut in cuts:
        position, seen = progress.get(cut.thread_id, (0, b""))
        digest = _digest(cut, position)
        fingerprint = digest[:FINGERPRINT_BYTES]
        if cut.event.message_id and fingerprint in seen:
            admitted.append(None)
            continue
        seen = seen[_KEPT_FINGERPRINTS] + fingerprint
        admitted.append(Message(cut, digest, position, seen))
        progress[cut.thread_id] = 0 if cut.event.end_of_thread else position + 1, seen
    return admitted


def _digest(cut: Cut, position: int) -> bytes:
    """Identifies a message by its id and content; one without an id, by its place and time as well."""
    event = cut.event
    content = event.text if event.units is None else [u if isinstance(u, str) else (u.text, u.act) for u in event.units]
    identity = event.message_id or (position, event.timestamp and event.timestamp.isoformat())
    if event.type == "email":
        # The same message may come again with other line endings, or with a list's name put in its subject.
        content = f"{event.html or ''}{content or ''}".replace("\r\n", "\n").rstrip() or event.subject
    return xxh3_128_digest(f"{cut.thread_id}\0{identity}\0{content}".encode())
