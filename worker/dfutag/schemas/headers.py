"""The headers of a Kafka record."""

from collections.abc import Sequence

Headers = Sequence[tuple[str, bytes | None]]
"""In order; a name may repeat."""

MOST_HEADERS = 1_000  # that are read of one record


def filled(headers: Headers) -> list[tuple[str, bytes]]:
    """With an empty value in place of none, which not every client can write."""
    return [(name, value or b"") for name, value in headers]
