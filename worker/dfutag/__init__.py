"""Cuts emails and dialog turns into units and tags each with its dialog act."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dfutag.api import Tagger, read_event
    from dfutag.mail.zones import body_of, zones_of
    from dfutag.schemas.errors import DfutagError, Rejected
    from dfutag.schemas.events import Email, Turn
    from dfutag.schemas.units import Unit

__all__ = ["DfutagError", "Email", "Rejected", "Tagger", "Turn", "Unit", "body_of", "read_event", "zones_of"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `dfutag --help` does not wait for NumPy.
    if name in __all__:
        for home in ("schemas.errors", "mail.zones", "api"):
            if hasattr(module := import_module(f"dfutag.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'dfutag' has no attribute {name!r}")
