"""The base of what the steps return for each message."""

import msgspec


class Value(msgspec.Struct, frozen=True, gc=False):
    """As a frozen dataclass, but several times as quick to build. It must never be part of a reference cycle."""
