"""Reads an event from JSON."""

from collections.abc import Mapping

from pydantic import ValidationError
from pydantic_core import from_json

from dfutag.schemas.errors import Reason, Rejected, describe
from dfutag.schemas.events import EVENT, Event
from dfutag.schemas.limits import MAX_RECORD_BYTES

_validate_json, _validate_python = EVENT.validator.validate_json, EVENT.validator.validate_python


def parse_event(record: bytes) -> Event:
    """Read one JSON event, or raise `Rejected`."""
    if len(record) > MAX_RECORD_BYTES:
        raise Rejected(Reason.OVER_LIMIT, f"the event has {len(record):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    try:
        event: Event = _validate_json(record)
        return event
    except ValidationError:
        pass
    try:
        fields = from_json(record.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Rejected(Reason.INVALID_JSON, f"not UTF-8 JSON: {error}") from None
    return event_from(fields)


def event_from(fields: object) -> Event:
    """Read an event from decoded JSON, whatever the letter case of its field names and type, or raise `Rejected`."""
    try:
        event: Event = _validate_python(fields)
        return event
    except ValidationError:
        pass
    if not isinstance(fields, Mapping):
        raise Rejected(Reason.INVALID_EVENT, "an event must be a JSON object")
    lowered = {str(name).strip().lower(): value for name, value in fields.items()} | dict(fields)
    lowered["type"] = str(lowered.get("type")).strip().lower()
    if lowered["type"] not in ("email", "turn"):
        raise Rejected(Reason.INVALID_EVENT, 'type: must be "email" or "turn"')
    try:
        return EVENT.validate_python(lowered)
    except ValidationError as error:
        too_long = any(fault["type"].endswith("too_long") or "limit" in fault["msg"] for fault in error.errors())
        raise Rejected(Reason.OVER_LIMIT if too_long else Reason.INVALID_EVENT, describe(error, skip=1)) from None
