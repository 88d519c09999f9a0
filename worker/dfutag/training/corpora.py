"""Reads labelled corpora: JSON Lines, CSV, and the Switchboard and MRDA files."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dfutag.schemas.corpus import Corpus, LabelledMessage, LabelledThread, LabelledUnit, has_speakers, units_of
from dfutag.schemas.errors import DfutagError, describe
from dfutag.schemas.files import decode_file, json_lines
from dfutag.schemas.units import NO_ACT
from dfutag.training.switchboard import Continuations, read_utterances

_SPLITS = ("train", "dev", "test")
_CSV_COLUMNS = ("thread", "message", "speaker", "text", "act")


def read_corpus(path: Path, split: str = "train", continuations: Continuations = "merge") -> Corpus:
    """Read a file, or one split of a folder. Units labelled NONE are not dialog, and are left out."""
    files = _files_of_split(path, split) if path.is_dir() else [path]
    corpus = [thread for file in files for thread in _read_file(file, continuations)]
    for thread in corpus:
        for message in thread.messages:
            message.units = [unit for unit in message.units if unit.act.upper() != NO_ACT]
    if not units_of(corpus):
        raise DfutagError(f"{path} holds no labelled units. docs/training.md describes the corpus formats.")
    return unify_acts(corpus)


def read_whole_corpus(path: Path) -> Corpus:
    """Every split together, for cross-validation."""
    splits = {tuple(_files_of_split(path, split)) if path.is_dir() else (path,): split for split in _SPLITS}
    return unify_acts([thread for files, split in splits.items() if files for thread in read_corpus(path, split)])


def unify_acts(corpus: Corpus, known: Iterable[str] = ()) -> Corpus:
    """Give acts that differ only in letter case one spelling: the known one, else the commonest."""
    units = units_of(corpus)
    by_count = [act for act, _ in Counter(unit.act for unit in units).most_common()]
    spelling = {act.casefold(): act for act in reversed([*known, *by_count])}
    for unit in units:
        if unit.act != spelling[unit.act.casefold()]:
            unit.act = spelling[unit.act.casefold()]
    return corpus


def added_to(base: Corpus, own: Corpus) -> Corpus:
    """A user's threads after a base corpus's, in its spelling of the acts. Speakers count only if it has them."""
    both = [*base, *unify_acts(own, known={unit.act for unit in units_of(base)})]
    if not has_speakers(base):
        for thread in own:
            for message in thread.messages:
                message.speaker = None
    return both


def _files_of_split(folder: Path, split: str) -> list[Path]:
    if (folder / "splits.json").exists():
        conversations = set(json.loads(decode_file(folder / "splits.json")).get(split, ()))
        return [file for file in sorted(folder.rglob("*.utt")) if file.stem.rpartition("_")[2] in conversations]
    if (folder / split).is_dir():
        folder = folder / split
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in (".jsonl", ".csv", ".tsv", ".utt"))
    files = files or sorted(folder.glob("*.txt"))
    split_names = {file.stem for file in files} & {*_SPLITS}
    return [file for file in files if file.stem == split] if split_names else files


def _read_file(path: Path, continuations: Continuations) -> Iterable[LabelledThread]:
    try:
        match path.suffix.lower():
            case ".utt":
                return [_by_turns(path.stem, read_utterances(decode_file(path), continuations))]
            case ".txt":
                return [_by_turns(path.stem, _read_meeting(path))]
            case ".csv" | ".tsv":
                return _read_csv(path)
            case _:
                return list(_read_json_lines(path))
    except ValidationError as error:
        raise DfutagError(f"{path}: {describe(error)}") from None


def _by_turns(thread_id: str, spoken: Iterable[tuple[str, LabelledUnit]]) -> LabelledThread:
    turns = groupby(spoken, key=lambda pair: pair[0])
    messages = [LabelledMessage(speaker=speaker, units=[unit for _, unit in turn]) for speaker, turn in turns]
    return LabelledThread(thread_id=thread_id, messages=messages)


def _read_meeting(path: Path) -> Iterator[tuple[str, LabelledUnit]]:
    for number, line in enumerate(decode_file(path).splitlines(), start=1):
        fields = line.strip().split("|")
        if len(fields) >= 5:
            yield fields[0], LabelledUnit(text="|".join(fields[1:-3]), act=fields[-3])
        elif line.strip():
            raise DfutagError(f"{path}, line {number}: expected MRDA's speaker|text|basic|general|full.")


def _lower_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.strip().lower(): _lower_keys(item) for key, item in value.items()}
    return [_lower_keys(item) for item in value] if isinstance(value, list) else value


def _read_json_lines(path: Path) -> Iterator[LabelledThread]:
    with path.open("rb") as file:
        for number, line in json_lines(file):
            try:
                yield LabelledThread.model_validate(_lower_keys(json.loads(line)))
            except ValidationError as error:
                raise DfutagError(f"{path}, line {number}: {describe(error)}") from None
            except (ValueError, RecursionError) as error:
                raise DfutagError(f"{path}, line {number}: not a thread as one line of UTF-8 JSON ({error})") from None


def _column(name: str) -> str:
    return re.sub(r"[ _-]?id$", "", name.strip().lower()).replace(" ", "_")


def _csv_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the first line that names the columns, split by that line's delimiter."""
    lines = io.StringIO(decode_file(path), newline="")
    for header_number, line in enumerate(lines, start=1):
        for delimiter in ",;\t|":
            header = [_column(name) for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if not {"text", "act"} <= set(header):
                continue
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for row in rows:
                number, cells = header_number + rows.line_num, [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise DfutagError(f"{path}, line {number}: more cells than columns. Put the text in quotes.")
                if any(cells) and [_column(cell) for cell in cells] != header:
                    yield number, dict(zip(header, cells, strict=False))
            return
    raise DfutagError(f"{path} has no header line with text and act. The columns are {', '.join(_CSV_COLUMNS)}.")


def _read_csv(path: Path) -> Corpus:
    threads: dict[str, dict[str, LabelledMessage]] = {}
    try:
        for number, row in _csv_rows(path):
            empty = [column for column in ("thread", "text", "act") if row.get(column, "") == ""]
            if empty and (empty != ["thread"] or "thread" in row):
                raise DfutagError(f"{path}, line {number}: no {empty[-1]}. Fill it in or delete the row.")
            # A row that names no thread, or no message, stands alone.
            messages = threads.setdefault(row.get("thread", f"line {number}"), {})
            fresh = LabelledMessage(speaker=row.get("speaker") or None, units=[])
            unit = {"text": row["text"], "act": row["act"], "overt_power": row.get("overt_power") or None}
            message = messages.setdefault(row.get("message") or f"line {number}", fresh)
            message.units.append(LabelledUnit.model_validate(unit))
    except csv.Error as error:
        raise DfutagError(f"{path}: not CSV ({error}). Look for a quote that is never closed.") from None
    return [LabelledThread(thread_id=name, messages=list(messages.values())) for name, messages in threads.items()]
