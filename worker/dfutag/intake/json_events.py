"""Reads an event from JSON."""

import codecs
import re
from collections.abc import Mapping
from decimal import Decimal

import msgspec
from pydantic import ValidationError
from pydantic_core import from_json

from dfutag.schemas.errors import Reason, Rejected, describe
from dfutag.schemas.events import EVENT, EVENT_TYPES, Email, Event, Turn
from dfutag.schemas.limits import MAX_FIELD_BYTES, MAX_JSON_VALUES, MAX_NAME_CHARS, MAX_RECORD_BYTES, check_limit
from dfutag.schemas.spelling import folded, with_folded_names

_FIELDS = frozenset([*Turn.model_fields, *Email.model_fields])
_IDS = ("thread_id", "message_id", "in_reply_to", "speaker", "sender")
_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_validate = EVENT.validator.validate_python

# Every value but the first follows a comma or an opening bracket that is outside any string.
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TOO_MANY_VALUES = re.compile(rb'(?:(?:[^",\[{]++|%b)*+[,\[{]){%d}+' % (_STRING, MAX_JSON_VALUES))
_SHORT_STRING = rb'"(?:[^"\\]|\\.){0,%d}+"' % MAX_NAME_CHARS
_LONG_NAME = re.compile(rb'(?:[^"]++|%b(?!\s*+:)|%b)*+%b' % (_STRING, _SHORT_STRING, _STRING))


def parse_event(record: bytes) -> Event:
    """Read one JSON event, or raise `Rejected`."""
    if len(record) > MAX_RECORD_BYTES:
        raise Rejected(Reason.OVER_LIMIT, f"the event has {len(record):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    # Counted before parsing, since a parsed value can take a hundred times its bytes.
    if len(record) > MAX_JSON_VALUES and _TOO_MANY_VALUES.match(record):
        raise Rejected(Reason.OVER_LIMIT, f"the event is over the limit of {MAX_JSON_VALUES:,} JSON values")
    record = record.removeprefix(codecs.BOM_UTF8)
    try:
        fields = from_json(_known_fields(record) if len(record) > MAX_FIELD_BYTES else record, cache_strings="keys")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Rejected(Reason.INVALID_JSON, f"not UTF-8 JSON: {error}") from None
    return event_from(fields)


def _known_fields(record: bytes) -> bytes:
    """The rest are never decoded: with one emoji in it, a string takes four times its bytes."""
    if _LONG_NAME.match(record):
        raise Rejected(Reason.OVER_LIMIT, f"a field's name is over the limit of {MAX_NAME_CHARS:,} characters")
    known = {name: raw for name, raw in _split_fields(record).items() if folded(name) in _FIELDS}
    check_limit(sum(map(len, known.values())), MAX_FIELD_BYTES, "bytes in an event's known fields")
    return msgspec.json.encode(known)


def event_from(fields: object) -> Event:
    """Read an event from decoded JSON, whatever the letter case of its field names and type, or raise `Rejected`."""
    if not isinstance(fields, dict | Mapping):
        raise Rejected(Reason.INVALID_EVENT, "an event must be a JSON object")
    try:
        named = with_folded_names(fields, _FIELDS)
        if named.get("type") not in EVENT_TYPES:
            named = {**named, "type": folded(named.get("type"))}
            if named["type"] not in EVENT_TYPES:
                raise ValueError('type: must be "email" or "turn"')
        if float in map(type, named.values()):
            named = {name: _in_digits(value) if name in _IDS else value for name, value in named.items()}
        event: Event = _validate(named)
    except ValidationError as error:
        # A context would tie this frame, and the whole record with it, into a cycle of references.
        faults = error.errors(include_input=False, include_context=False)
        too_long = any(fault["type"].endswith("too_long") or "limit" in fault["msg"] for fault in faults)
        raise Rejected(Reason.OVER_LIMIT if too_long else Reason.INVALID_EVENT, describe(error, skip=1)) from None
    except ValueError as error:
        raise Rejected(Reason.INVALID_EVENT, str(error)) from None
    return event


def _in_digits(value: object) -> object:
    """The id 7 is written as 7.0 by a table that has gaps in that column."""
    return f"{Decimal(repr(value)):f}".removesuffix(".0") if type(value) is float else value
