"""The errors that users are meant to see."""

from enum import StrEnum

from pydantic import ValidationError


class DfutagError(Exception):
    """A fault that the user can mend. The message names the thing, the cause and the way out, never message text."""


class Reason(StrEnum):
    """Why an input was rejected; also the `reason` of its dead letter and of the metric that counts them."""

    INVALID_JSON = "invalid_json"
    INVALID_EVENT = "invalid_event"
    INVALID_MAIL = "invalid_mail"
    OVER_LIMIT = "over_limit"
    INTERNAL_ERROR = "internal_error"


class Rejected(DfutagError):
    """One input that cannot be tagged as it is. Never retry it; the inputs around it are unaffected."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


def describe(error: ValidationError, skip: int = 0) -> str:
    """Name the first faulty fields on one line, leaving out their values and the first `skip` parts of each path."""
    faults = []
    for fault in error.errors(include_input=False, include_url=False)[:3]:
        field = ".".join(str(part) for part in fault["loc"][skip:])
        cause = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {cause}" if field else cause)
    return "; ".join(faults)
