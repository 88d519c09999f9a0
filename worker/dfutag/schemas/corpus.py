"""The labelled corpus: JSON Lines, a thread a line."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from dfutag.schemas.events import Name, UnitText
from dfutag.schemas.limits import MAX_ACT_CHARS


class LabelledUnit(BaseModel):
    text: UnitText
    act: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ACT_CHARS)]
    overt_power: bool | None = None
    source_labels: tuple[str, ...] = ()


class LabelledMessage(BaseModel):
    speaker: Name | None = None
    units: list[LabelledUnit]


class LabelledThread(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    thread_id: Name
    messages: list[LabelledMessage]


Corpus = list[LabelledThread]


def units_of(corpus: Corpus) -> list[LabelledUnit]:
    return [unit for thread in corpus for message in thread.messages for unit in message.units]


def has_speakers(corpus: Corpus) -> bool:
    return any(message.speaker for thread in corpus for message in thread.messages)
