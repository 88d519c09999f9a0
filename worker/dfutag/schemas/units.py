"""Units: the labelled records that go out."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

from dfutag.schemas.events import EventType

NO_ACT = "NONE"

DecidedBy = Literal["cascade", "fallback", "highest", "neighbours", "given", "empty"]


# Not frozen: a frozen dataclass is slower to build, and this is the hot path.
@dataclass(slots=True)
class Unit:
    """One dialog functional unit and its act."""

    schema_version: Literal[1]
    id: str
    type: EventType
    timestamp: datetime | None
    thread_id: str
    message_id: str | None
    message_index: int
    unit_index: int
    unit_count: int
    speaker: str | None
    text: str
    start: int | None
    end: int | None
    act: str
    act_name: str
    confidence: float
    decided_by: DecidedBy
    previous_act: str | None
    overt_power: bool | None
    model: str
    metadata: dict[str, Any] | None


_encoder = msgspec.json.Encoder()
encode_unit, encode_units = _encoder.encode, _encoder.encode_lines
decode_unit = msgspec.json.Decoder(Unit).decode
