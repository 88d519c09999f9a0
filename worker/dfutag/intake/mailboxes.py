"""Finds the messages in an mbox or a Maildir, holding one at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dfutag.schemas.limits import MAX_RECORD_BYTES

# Not every writer escapes a body line that begins with "From ", so a separator must also have its time of day.
SEPARATOR = re.compile(rb"From (?:\S+ +(?:at \S+ +)?)? *\w{3},? +\w{1,3} +\w{1,3},? [^\n]{0,8}\d:\d\d|From \S+\s*$")
_ESCAPED = re.compile(rb">+From ")
_SUFFIXES = (".eml", ".mbox", ".mbx", ".jsonl", ".ndjson", ".json")


def split_mbox(file: BinaryIO) -> Iterator[bytes]:
    """A message over the size limit is cut just past it, for the parser to refuse."""
    message = bytearray()
    while line := file.readline(2**20):
        if line[0] in b"F>":
            if SEPARATOR.match(line) and (not message or message[-1] == ord("\n")):
                if message.strip():
                    yield _without_gap(message)
                message.clear()
                continue
            line = line[1:] if _ESCAPED.match(line) else line
        if len(message) <= MAX_RECORD_BYTES + 2:
            message += line
    if message.strip():
        yield _without_gap(message)


def _without_gap(message: bytearray) -> bytes:
    """The blank line before a separator belongs to the mbox."""
    gap = 2 if message.endswith(b"\r\n\r\n") else 1 if message.endswith(b"\n\n") else 0
    return bytes(message[: len(message) - gap])


def files_in(folder: Path) -> list[Path]:
    """A Maildir's messages in order of delivery, which starts their names; or a folder's mail and event files."""
    files = (file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))
    wanted = (file for file in files if file.parent.name in ("cur", "new") or file.suffix.lower() in _SUFFIXES)
    return sorted(wanted, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name), file))
