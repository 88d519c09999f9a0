"""Field names as people type them."""

from collections.abc import Mapping
from typing import Any

_LONGEST_NAME = 100


def folded(name: object) -> str:
    """In lower case and without padding; empty for what cannot be a name."""
    return name.strip().lower() if isinstance(name, str) and len(name) <= _LONGEST_NAME else ""


def with_folded_names(fields: Mapping[Any, Any], known: frozenset[str]) -> Mapping[str, Any]:
    """The known fields, under their own spelling. That spelling wins; two others that disagree raise `ValueError`."""
    if known.issuperset(fields):
        return fields
    named: dict[str, Any] = {}
    for written, value in fields.items():
        name = folded(written)
        if name in known and name in fields:
            named[name] = fields[name]
        elif name in known and named.setdefault(name, value) is not value and named[name] != value:
            raise ValueError(f"{name}: given twice, in different letter case and with different values")
    return named
