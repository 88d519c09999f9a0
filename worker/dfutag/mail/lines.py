"""A body as lines, each waiting to be told which zone it is in."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import compress
from typing import NamedTuple

from dfutag.schemas.limits import MAX_BODY_LINES, check_limit


class ZoneKind(StrEnum):
    AUTHORED = "authored"
    QUOTED = "quoted"
    FORWARDED = "forwarded"
    ATTRIBUTION = "attribution"
    SIGNATURE = "signature"
    DISCLAIMER = "disclaimer"
    FOOTER = "footer"
    NON_PROSE = "non-prose"


class Mark(NamedTuple):
    kind: ZoneKind
    why: str


_LONGEST_GLANCE = 400


class Lines:
    """`texts` are trimmed, and cut short so that no rule's time depends on a line's length. No mark means authored."""

    def __init__(self, body: str) -> None:
        self.raw = body.split("\n" if "\n" in body else "\r", MAX_BODY_LINES)
        check_limit(len(self.raw), MAX_BODY_LINES, "lines")
        self.texts = [line.strip()[:_LONGEST_GLANCE] for line in self.raw]
        self.marks: list[Mark | None] = [None] * len(self.raw)
        self._with_text = list(compress(range(len(self.raw)), self.texts))

    def __len__(self) -> int:
        return len(self.raw)

    def mark(self, start: int, end: int, mark: Mark) -> None:
        """Mark those of the lines that have no mark yet."""
        self.marks[start:end] = [earlier or mark for earlier in self.marks[start:end]]

    def is_open(self, number: int) -> bool:
        """Whether the line exists, has text and has no mark."""
        return 0 <= number < len(self.raw) and self.marks[number] is None and bool(self.texts[number])

    def next_text(self, number: int, step: int = 1) -> int | None:
        """The nearest line with text after this one, or before it, across no more than a few blank ones."""
        reach = range(number + step, min(max(number + 12 * step, -1), len(self.raw)), step)
        return next((other for other in reach if self.texts[other]), None)

    def open_numbers(self) -> list[int]:
        return [number for number in self._with_text if self.marks[number] is None]

    def paragraphs(self) -> Iterator[tuple[int, int]]:
        """Each run of open lines, as (first, one past the last)."""
        start = end = 0
        for number in self.open_numbers():
            if number != end:
                if start < end:
                    yield start, end
                start = number
            end = number + 1
        if start < end:
            yield start, end
