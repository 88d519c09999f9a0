"""Emit: a message and its labels become the records that go out."""

from collections.abc import Sequence

from dfutag.pipeline.admit import Message
from dfutag.pipeline.label import Label
from dfutag.schemas.events import EventType
from dfutag.schemas.state import History
from dfutag.schemas.units import NO_ACT, Unit
from dfutag.tagging.acts import ACT_NAMES

_NOWHERE = (None, None)
_NOTHING: dict[EventType, list[Label]] = {
    "email": [(NO_ACT, 1.0, "empty", False)],
    "turn": [(NO_ACT, 1.0, "empty", None)],
}


def emit(message: Message, labels: Sequence[Label] | None, before: History | None, model: str) -> list[Unit]:
    """A message with nothing to tag has no labels, and gets one record that says so."""
    cut, event = message.cut, message.cut.event
    stem, speaker, previous_act = message.digest.hex(), event.author, before.last_act if before else None
    units = []
    for index, (act, confidence, decided_by, overt_power) in enumerate(labels or _NOTHING[event.type]):
        start, end = cut.spans[index] if cut.spans else _NOWHERE
        units.append(
            Unit(
                schema_version=1,
                id=f"{stem}-{index}",
                type=event.type,
                timestamp=event.timestamp,
                thread_id=cut.thread_id,
                message_id=event.message_id,
                message_index=message.position,
                unit_index=index,
                unit_count=len(cut.texts),
                speaker=speaker,
                text=cut.texts[index] if labels else "",
                start=start,
                end=end,
                act=act,
                act_name=ACT_NAMES.get(act, act),
                confidence=confidence,
                decided_by=decided_by,
                previous_act=previous_act,
                overt_power=overt_power,
                model=model,
                metadata=event.metadata,
            )
        )
        previous_act = act
    return units
