"""Cut: an event becomes the texts of its units. This needs nothing but the event."""

from collections.abc import Sequence

from msgspec import Struct
from pydantic_core import to_json

from dfutag.mail.threads import thread_of
from dfutag.mail.zones import cut_email
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Event
from dfutag.schemas.limits import MAX_COPIED_BYTES, check_limit
from dfutag.text.length import check_length
from dfutag.text.sentences import Span
from dfutag.text.turns import cut_turn

_FEW_UNITS = 250  # too few to reach a limit, whatever they copy


class Cut(Struct, frozen=True, gc=False):
    event: Event
    thread_id: str
    texts: list[str]
    spans: Sequence[Span] | None  # where each text is in the body, if it came from there


def cut(event: Event, most_units: int) -> Cut:
    """Raise `Rejected` for a message that is over a limit."""
    spans: Sequence[Span] | None = None
    if event.units is not None:
        texts = [unit if isinstance(unit, str) else unit.text for unit in event.units]
        check_length(texts)
    elif event.type == "turn":
        text = event.text or ""
        check_length([text])
        spans = cut_turn(text)
        texts = [text[start:end] for start, end in spans]
    else:
        texts, spans = cut_email(event)
    thread_id = event.thread_id or thread_of(event)
    if len(texts) > most_units:
        raise Rejected(Reason.OVER_LIMIT, f"the message has {len(texts):,} units; the limit is {most_units:,}")
    if len(texts) > _FEW_UNITS:
        _check_output(event, thread_id, len(texts))
    return Cut(event, thread_id, texts, spans)


def _check_output(event: Event, thread_id: str, units: int) -> None:
    """A message's units go out in one transaction, so their size has to be bounded."""
    # The thread's id is each record's key as well.
    copied = len(to_json([event.metadata, thread_id, thread_id, event.message_id, event.author]))
    check_limit(copied * units, MAX_COPIED_BYTES, f"bytes of metadata and ids, which its {units:,} units each copy")
