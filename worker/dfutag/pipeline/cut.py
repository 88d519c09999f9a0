"""Cut: an event becomes the texts of its units. This needs nothing but the event."""

from collections.abc import Sequence

from dfutag.mail.threads import thread_of
from dfutag.mail.zones import cut_email
from dfutag.pipeline.value import Value
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Event
from dfutag.schemas.limits import MAX_UNITS
from dfutag.text.sentences import Span
from dfutag.text.turns import cut_turn


class Cut(Value):
    event: Event
    thread_id: str
    texts: list[str]
    spans: Sequence[Span] | None  # where each text is in the body, if it came from there


def cut(event: Event) -> Cut:
    """Raise `Rejected` for a message that is over a limit."""
    spans: Sequence[Span] | None = None
    if event.units is not None:
        texts = [unit if isinstance(unit, str) else unit.text for unit in event.units]
    elif event.type == "turn":
        text = event.text or ""
        spans = cut_turn(text)
        texts = [text[start:end] for start, end in spans]
    else:
        texts, spans = cut_email(event)
    if len(texts) > MAX_UNITS:
        raise Rejected(Reason.OVER_LIMIT, f"the message has {len(texts):,} units; the limit is {MAX_UNITS:,}")
    return Cut(event, event.thread_id or thread_of(event), texts, spans)
