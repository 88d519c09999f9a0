"""Streams events from files, folders or standard input, in batches."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from queue import Queue
from threading import Thread

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from dfutag.cli.escaping import complain
from dfutag.intake.files import Entry, Origin, entries_of, message_files
from dfutag.intake.json_events import parse_event
from dfutag.intake.raw_mail import parse_message
from dfutag.schemas.errors import Rejected
from dfutag.schemas.events import Event

_BATCH_EVENTS, _BATCH_BYTES = 2_000, 4 * 2**20
STDIN = Path("-")


class Inputs:
    """A bad record is reported and counted, and the rest go on."""

    def __init__(self, paths: Sequence[Path], show_progress: bool) -> None:
        self._files = [file for path in paths for file in (message_files(path) if path.is_dir() else [path])]
        console = Console(stderr=True)
        hidden = not (show_progress and console.is_terminal) or STDIN in self._files
        columns = *Progress.get_default_columns(), DownloadColumn()
        self._progress = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)
        self.is_pipe = STDIN in self._files and not sys.stdin.seekable()
        self.rejected = 0

    def batches(self) -> Iterator[tuple[list[Origin], list[Event]]]:
        total = sum(file.stat().st_size for file in self._files if file != STDIN)
        with self._progress:
            task = self._progress.add_task("Reading", total=total)
            for raws in _as_they_come(self._records()) if self.is_pipe else _in_batches(self._records()):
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
        place = f"{'standard input' if file == STDIN else file}{f', {counted_in} {number}' if number else ''}"
        complain(f"{place}: {rejected.detail}")
        self.rejected += 1

    def _records(self) -> Iterator[Entry]:
        for path in self._files:
            with open(sys.stdin.fileno(), "rb", closefd=False) if path == STDIN else path.open("rb") as file:
                yield from entries_of(path, file)


def _in_batches(records: Iterator[Entry]) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[2])
        if len(batch) == _BATCH_EVENTS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _as_they_come(records: Iterator[Entry]) -> Iterator[list[Entry]]:
    """A pipe may be a live feed, so a batch is whatever has arrived."""
    arrived: Queue[Entry | Exception | None] = Queue(_BATCH_EVENTS)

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
