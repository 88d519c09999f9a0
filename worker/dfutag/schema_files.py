"""Writes the JSON Schema and AsyncAPI files: python -m dfutag.schema_files schemas"""

import json
import sys
from functools import reduce
from importlib.metadata import version
from operator import or_
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import Field, TypeAdapter

from dfutag.learners import LEARNERS
from dfutag.schemas.corpus import LabelledThread
from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.events import EVENT
from dfutag.schemas.positions import Position
from dfutag.schemas.settings import Settings
from dfutag.schemas.state import ThreadState
from dfutag.schemas.units import Unit

_ANY_MANIFEST: Any = reduce(or_, (learner.manifest for learner in LEARNERS.values()))
_SHAPES: dict[str, TypeAdapter[Any]] = {
    "event": EVENT,
    "unit": TypeAdapter(Unit),
    "dead-letter": TypeAdapter(DeadLetter),
    "settings": TypeAdapter(Settings),
    "corpus-thread": TypeAdapter(LabelledThread),
    "bundle-manifest": TypeAdapter(Annotated[_ANY_MANIFEST, Field(discriminator="learner")]),
}

# Channel, address, what it holds, its messages, and what the worker does with it.
_CHANNELS = (
    ("inbox", "inbox", "JSON events or raw mail, under any key or none.", ["event", "mail"], ["receive"]),
    ("events", "events", "Keyed by thread id and partitioned by murmur2.", ["event"], ["receive"]),
    (
        "routed",
        "{group}.routed",
        "The worker's own: events under their key, and replays.",
        ["event", "mail"],
        ["receive", "send"],
    ),
    ("units", "units", "Keyed by thread id. Read with isolation.level=read_committed.", ["unit"], ["send"]),
    ("deadLetters", "dead-letters", "Rejected records. Read committed.", ["dead-letter"], ["send"]),
    (
        "changelog",
        "{group}.changelog",
        "Compacted; the worker's own.",
        ["thread-state", "position"],
        ["receive", "send"],
    ),
)


def _message(name: str) -> dict[str, Any]:
    if name == "mail":
        return {"contentType": "message/rfc822", "payload": {"type": "string", "format": "binary"}}
    return {"payload": {"$ref": f"./{name}.schema.json"}}


def _async_api() -> dict[str, Any]:
    channels, operations = {}, {}
    for channel, address, about, messages, actions in _CHANNELS:
        parameters = ["prefix", "group"] if "{group}" in address else ["prefix"]
        channels[channel] = {
            "address": f"{{prefix}}.{address}",
            "description": about,
            "parameters": {parameter: {"default": "dfutag"} for parameter in parameters},
            "messages": {name: _message(name) for name in messages},
        }
        for action in actions:
            operations[f"{action}-{channel}"] = {"action": action, "channel": {"$ref": f"#/channels/{channel}"}}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "dfutag", "version": version("dfutag")},
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
    }


def exported() -> dict[str, str]:
    """Each file's name and content."""
    documents = {f"{name}.schema.json": shape.json_schema() for name, shape in _SHAPES.items()}
    documents["thread-state.schema.json"] = msgspec.json.schema(ThreadState)
    documents["position.schema.json"] = msgspec.json.schema(Position)
    return {
        name: json.dumps(body, indent=2) + "\n" for name, body in (documents | {"asyncapi.json": _async_api()}).items()
    }


if __name__ == "__main__":
    for file_name, content in exported().items():
        (Path(sys.argv[1]) / file_name).write_text(content, encoding="utf-8")
