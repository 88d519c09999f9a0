"""confluent-kafka's errors, as those of the protocols."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from dfutag.schemas.errors import DfutagError
from dfutag.stream.clients.protocols import AccessRefused, BrokerTrouble, OffsetGone


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as exception:
        # A fatal error, such as being fenced, surfaces as a SystemError if a delivery callback runs after it.
        cause = exception.__cause__ if isinstance(exception, SystemError) else exception
        if not isinstance(cause, KafkaException):
            raise
        error = cause.args[0]
        if "AUTHORIZATION_FAILED" in error.name():
            raise AccessRefused(error.str()) from None
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OffsetGone(f"An offset is no longer in its log: {error.str()}") from None
        if error.code() in (KafkaError._INVALID_ARG, KafkaError.INVALID_SESSION_TIMEOUT):
            raise DfutagError(f"Bad setting: {error.str()}") from None
        raise BrokerTrouble(f"{error.name()}: {error.str()}") from None
