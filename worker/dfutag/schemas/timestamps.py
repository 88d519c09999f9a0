"""Dates as people and programs spell them."""

from datetime import datetime
from typing import Any

from dateutil import parser, tz
from pydantic import ValidationError, ValidatorFunctionWrapHandler

# The zone names that RFC 5322 defines; any other name is ambiguous.
_ZONE_HOURS = {"UT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def _zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    if offset is not None:
        return tz.tzoffset(None, offset)
    return None if name is None else tz.tzoffset(None, _ZONE_HOURS[name] * 3600)


def read_timestamp(value: Any, read_standard: ValidatorFunctionWrapHandler) -> datetime | None:
    """Read ISO 8601, epoch seconds or milliseconds, or any other spelling that has only one meaning."""
    try:
        standard: datetime | None = read_standard(value)
        return standard
    except ValidationError:
        if not isinstance(value, str) or len(value) > 100:
            raise
    if not value.strip():
        return None
    year_first = value.strip()[:4].isdigit()
    try:
        # Two readings that differ in day order and in defaults agree only on a whole, unambiguous date.
        one = parser.parse(value, default=datetime(2000, 1, 1), tzinfos=_zone)
        other = parser.parse(value, default=datetime(2004, 3, 2), tzinfos=_zone, dayfirst=not year_first)
        agree = one.isoformat() == other.isoformat()
    except (ValueError, OverflowError, KeyError):
        raise ValueError("not a date with a known time zone; write it as 2027-01-31T09:30:00Z") from None
    if not agree:
        raise ValueError("incomplete, or day and month could be swapped; write it as 2027-01-31T09:30:00Z")
    return one
