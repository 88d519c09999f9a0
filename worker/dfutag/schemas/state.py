"""Thread state: what the pipeline remembers between the messages of a thread."""

from dataclasses import dataclass
from typing import Literal

import msgspec
from pydantic import TypeAdapter, ValidationError

from dfutag.schemas.errors import DfutagError, describe
from dfutag.schemas.events import EventType


@dataclass(slots=True)
class ThreadState:
    """A thread's state after its latest message."""

    version: Literal[1]
    type: EventType
    message_count: int


_validate_json = TypeAdapter(ThreadState).validator.validate_json
encode_state = msgspec.json.Encoder().encode


def decode_state(stored: bytes) -> ThreadState:
    """Read what `encode_state` wrote, in this release or an earlier one."""
    try:
        state: ThreadState = _validate_json(stored)
        return state
    except ValidationError as error:
        raise DfutagError(f"not thread state that this release can read ({describe(error)})") from None
