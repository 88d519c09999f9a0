"""Finds the events in a file: .eml, mbox, event JSONL or a JSON document. Content decides, not the name."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic_core import from_json, to_json

from dfutag.intake.mailboxes import SEPARATOR, files_in, split_mbox
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.files import encoding_of, json_lines
from dfutag.schemas.limits import MAX_RECORD_BYTES

Origin = tuple[Path, str, int]
"""A file, and the "line" or "message" of that number in it; 0 for the whole file."""

Entry = tuple[Origin, bool, bytes]
"""One event, not yet parsed: where it is, whether it is JSON, and its bytes."""


def message_files(folder: Path) -> list[Path]:
    files = files_in(folder)
    if not files and not (folder / "cur").is_dir():
        raise DfutagError(f"{folder} is not a Maildir and holds no .eml, .mbox or .jsonl file.")
    return files


def entries_of(path: Path, file: io.BufferedReader) -> Iterator[Entry]:
    peeked = file.peek(4096)
    encoding, suffix = encoding_of(peeked), path.suffix.lower()
    head = peeked.decode(encoding, "ignore").lstrip()
    if head.startswith("[") or head.partition("\n")[0].strip() == "{":
        yield from _json_document(path, file)
    elif head.startswith("{") or suffix in (".jsonl", ".ndjson") or (not head and suffix != ".eml"):
        yield from (((path, "line", number), True, line) for number, line in json_lines(file))
    elif encoding == "utf-16":
        yield from entries_of(path, io.BufferedReader(io.BytesIO(file.read().decode(encoding, "replace").encode())))
    elif head.startswith("From ") and "\r" in head and "\n" not in head:
        # An mbox from a classic Mac, where a line ends in CR alone.
        yield from entries_of(path, io.BufferedReader(io.BytesIO(b"\n".join(file.read().splitlines()) + b"\n")))
    elif SEPARATOR.match(head.partition("\n")[0].encode()):
        file.read(peeked.index(b"From "))
        yield from (((path, "message", n), False, raw) for n, raw in enumerate(split_mbox(file), start=1))
    else:
        yield (path, "", 0), False, file.read(MAX_RECORD_BYTES + 1)


def _json_document(path: Path, file: io.BufferedReader) -> Iterator[Entry]:
    """One event, or an array of them, laid out over many lines."""
    document = bytearray()
    for _, line in json_lines(file):
        if len(document) <= MAX_RECORD_BYTES:
            document += line
    events = None
    with suppress(ValueError):
        events = from_json(document) if len(document) <= MAX_RECORD_BYTES else None
    if isinstance(events, list):
        yield from (((path, "event", n), True, to_json(event)) for n, event in enumerate(events, start=1))
    else:
        yield (path, "", 0), True, bytes(document)
