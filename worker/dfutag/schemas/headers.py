"""The headers of a Kafka record."""

from collections.abc import Sequence

Headers = Sequence[tuple[str, bytes | None]]
"""In order; a name may repeat."""
