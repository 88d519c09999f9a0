"""Events: the emails and dialog turns that come in."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    WrapValidator,
    model_validator,
)
from pydantic_core import to_json

from dfutag.schemas.limits import (
    MAX_ACT_CHARS,
    MAX_BODY_CHARS,
    MAX_METADATA_BYTES,
    MAX_NAME_CHARS,
    MAX_REFERENCES,
    MAX_UNIT_CHARS,
    MAX_UNITS,
)
from dfutag.schemas.spelling import with_folded_names
from dfutag.schemas.timestamps import read_timestamp

EventType = Literal["email", "turn"]
EVENT_TYPES: tuple[EventType, ...] = ("email", "turn")


def _small_enough(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(to_json(metadata)) > MAX_METADATA_BYTES:
        raise ValueError(f"over the limit of {MAX_METADATA_BYTES:,} bytes")
    return metadata


def _as_list(references: Any) -> Any:
    return references.split(maxsplit=MAX_REFERENCES) if isinstance(references, str) else references or []


Name = Annotated[str, Field(max_length=MAX_NAME_CHARS, coerce_numbers_to_str=True)]
BodyText = Annotated[str, Field(max_length=MAX_BODY_CHARS)]
References = Annotated[list[Name], Field(max_length=MAX_REFERENCES, fail_fast=True), BeforeValidator(_as_list)]
UnitText = Annotated[str, Field(max_length=MAX_UNIT_CHARS)]


class GivenUnit(BaseModel):
    """A unit whose act the sender already knows, such as a bot's own."""

    text: UnitText
    act: Annotated[str, Field(min_length=1, max_length=MAX_ACT_CHARS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_any_letter_case(cls, fields: Any) -> Any:
        return with_folded_names(fields, frozenset(("text", "act"))) if isinstance(fields, dict) else fields


def _short_enough(units: list[str | GivenUnit]) -> list[str | GivenUnit]:
    if sum(len(unit if isinstance(unit, str) else unit.text) for unit in units) > MAX_BODY_CHARS:
        raise ValueError(f"over the limit of {MAX_BODY_CHARS:,} characters")
    return units


GivenUnits = Annotated[list[UnitText | GivenUnit], Field(max_length=MAX_UNITS), AfterValidator(_short_enough)]


class _Event(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    message_id: Name | None = Field(None, description="With the content, identifies a duplicate.")
    text: BodyText | None = Field(None, description="The message, to be cut into units.")
    units: GivenUnits | None = Field(None, description="In place of text: units to tag exactly as given.")
    timestamp: Annotated[datetime | None, WrapValidator(read_timestamp)] = None
    metadata: Annotated[dict[str, Any], AfterValidator(_small_enough)] | None = Field(
        None, description="Copied to each unit."
    )
    end_of_thread: bool | None = Field(False, description="The thread's next message starts it afresh.")


class Turn(_Event):
    """What one speaker said in a live dialog."""

    type: Literal["turn"] = "turn"
    thread_id: Annotated[Name, Field(min_length=1)]
    speaker: Name | None = None

    @property
    def author(self) -> str | None:
        return self.speaker

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.text is None) == (self.units is None):
            raise ValueError("a turn needs either text or units")
        return self


class Email(_Event):
    """One email. When both `text` and `html` come, `text` is read unless it is blank."""

    type: Literal["email"] = "email"
    thread_id: Name | None = Field(None, description="Default: first reference, else in_reply_to, else message_id.")
    sender: Name | None = None
    subject: UnitText | None = None
    html: BodyText | None = Field(None, description="In place of text.")
    in_reply_to: Name | None = None
    references: References = Field(default_factory=list)

    @property
    def author(self) -> str | None:
        return self.sender

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.text is None and self.html is None) == (self.units is None):
            raise ValueError("an email needs either a body (text or html) or units")
        return self


Event = Turn | Email
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def encode_event(event: Event) -> bytes:
    """Write an event as the JSON that `parse_event` reads back."""
    return EVENT.dump_json(event, exclude_none=True)
