"""Text files as people save them: any line ending, with or without a byte order mark."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.limits import MAX_RECORD_BYTES


def encoding_of(head: bytes) -> str:
    """UTF-8, unless a byte order mark says UTF-16, as files written by PowerShell and Excel do."""
    return "utf-16" if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def decode_file(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DfutagError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


def json_lines(file: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number. Bytes that are not UTF-8 stay, for the JSON parser to name."""
    encoding = encoding_of(file.peek(2))
    text = io.TextIOWrapper(file, encoding, "replace" if encoding == "utf-16" else "surrogateescape")
    number = 0
    while line := text.readline(MAX_RECORD_BYTES + 1):
        number += 1
        rest = line
        while len(rest) > MAX_RECORD_BYTES and not rest.endswith("\n"):
            rest = text.readline(MAX_RECORD_BYTES + 1)
        if not line.isspace():
            yield number, line.encode("utf-8", "surrogateescape")
