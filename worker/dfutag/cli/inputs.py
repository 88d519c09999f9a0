"""Streams events from files: .eml, mbox, Maildir, event JSONL or standard input. Content decides, not the name."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Queue
from threading import Thread

from pydantic_core import from_json, to_json
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from dfutag.mail.mailboxes import SEPARATOR, files_in, split_mbox
from dfutag.mail.mime import parse_message
from dfutag.schemas.errors import DfutagError, Rejected
from dfutag.schemas.events import Event, parse_event
from dfutag.schemas.files import encoding_of, json_lines
from dfutag.schemas.limits import MAX_RECORD_BYTES

Origin = tuple[Path, str, int]
"""A file, and the "line" or "message" of that number in it; 0 for the whole file."""

_Raw = tuple[Origin, bool, bytes]  # and whether it is JSON

_BATCH_EVENTS, _BATCH_BYTES = 2_000, 4 * 2**20
_STDIN = Path("-")


class Inputs:
    """A bad record is reported and counted, and the rest go on."""

    def __init__(self, paths: Sequence[Path], show_progress: bool) -> None:
        self._files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
        console = Console(stderr=True)
        hidden = not (show_progress and console.is_terminal) or _STDIN in self._files
        columns = *Progress.get_default_columns(), DownloadColumn()
        self._progress = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)
        self.rejected = 0

    def batches(self) -> Iterator[tuple[list[Origin], list[Event]]]:
        total = sum(file.stat().st_size for file in self._files if file != _STDIN)
        with self._progress:
            task = self._progress.add_task("Reading", total=total)
            live = _STDIN in self._files and not sys.stdin.seekable()
            for raws in _as_they_come(self._records()) if live else _in_batches(self._records()):
                origins, events = [], []
                for origin, is_json, raw in raws:
                    try:
                        events.append(parse_event(raw) if is_json else parse_message(raw))
                        origins.append(origin)
                    except Rejected as rejected:
                        self.report(origin, rejected)
                self._progress.advance(task, sum(len(raw) for _, _, raw in raws))
                if events:
                    yield origins, events

    def report(self, origin: Origin, rejected: Rejected) -> None:
        file, counted_in, number = origin
        place = f"{'standard input' if file == _STDIN else file}{f', {counted_in} {number}' if number else ''}"
        print(f"dfutag: {place}: {rejected.detail}", file=sys.stderr)
        self.rejected += 1

    def _records(self) -> Iterator[_Raw]:
        for path in self._files:
            with open(sys.stdin.fileno(), "rb", closefd=False) if path == _STDIN else path.open("rb") as file:
                yield from _records_of(path, file)


def _files_in(folder: Path) -> list[Path]:
    files = files_in(folder)
    if not files and not (folder / "cur").is_dir():
        raise DfutagError(f"{folder} is not a Maildir and holds no .eml, .mbox or .jsonl file.")
    return files


def _records_of(path: Path, file: io.BufferedReader) -> Iterator[_Raw]:
    peeked = file.peek(4096)
    encoding, suffix = encoding_of(peeked), path.suffix.lower()
    head = peeked.decode(encoding, "ignore").lstrip()
    if head.startswith("[") or head.partition("\n")[0].strip() == "{":
        yield from _json_document(path, file)
    elif head.startswith("{") or suffix in (".jsonl", ".ndjson") or (not head and suffix != ".eml"):
        yield from (((path, "line", number), True, line) for number, line in json_lines(file))
    elif encoding == "utf-16":
        yield from _records_of(path, io.BufferedReader(io.BytesIO(file.read().decode(encoding, "replace").encode())))
    elif SEPARATOR.match(head.partition("\n")[0].encode()):
        file.read(peeked.index(b"From "))
        yield from (((path, "message", n), False, raw) for n, raw in enumerate(split_mbox(file), start=1))
    else:
        yield (path, "", 0), False, file.read(MAX_RECORD_BYTES + 1)


def _json_document(path: Path, file: io.BufferedReader) -> Iterator[_Raw]:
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


def _in_batches(records: Iterator[_Raw]) -> Iterator[list[_Raw]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[2])
        if len(batch) == _BATCH_EVENTS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _as_they_come(records: Iterator[_Raw]) -> Iterator[list[_Raw]]:
    """A pipe may be a live feed, so a batch is whatever has arrived."""
    arrived: Queue[_Raw | Exception | None] = Queue(_BATCH_EVENTS)

    def read() -> None:
        try:
            for record in records:
                arrived.put(record)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        yield from _in_batches(item for item in items if isinstance(item, tuple))
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
