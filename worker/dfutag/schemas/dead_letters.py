"""Dead letters: the records that could not be tagged, with where they came from and why."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from dfutag.schemas.errors import Reason


class DeadLetter(BaseModel):
    """A rejected record. `key`, `value` and the values of `headers` are its original bytes, in URL-safe base64."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", hide_input_in_errors=True)

    schema_version: Literal[1] = 1
    reason: Reason
    detail: str
    rejected_at: datetime
    group: str | None = Field(None, description="Of the worker that rejected it.")
    topic: str
    topic_id: str | None = Field(None, description="In hexadecimal. A topic that is created again has another.")
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]] = []
    size: int = Field(description="Of the original value, in bytes; 0 if its batch could not be decompressed.")
    truncated: bool = Field(description="Whether only a prefix of the record was kept.")
