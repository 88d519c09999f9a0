"""Decoders: what turns a record into an event. The worker has one for each input topic."""

import re
from collections.abc import Callable

from dfutag.intake.json_events import parse_event
from dfutag.intake.raw_mail import parse_message
from dfutag.schemas.events import Event
from dfutag.schemas.headers import Headers

Decoder = Callable[[bytes, Headers], Event]
"""From a record's value and headers. Raises `Rejected` for a record that is at fault, and for nothing else."""

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[{\[]")


def parse_record(value: bytes) -> Event:
    """A JSON event or a raw message, whichever it is."""
    return parse_event(value) if value[:1] == b"{" or _JSON_START.match(value) else parse_message(value)


def json_only(value: bytes, headers: Headers) -> Event:
    return parse_event(value)


def json_or_mail(value: bytes, headers: Headers) -> Event:
    return parse_record(value)
