"""A body as lines, each waiting to be told which zone it is in."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple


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
        self.raw = body.split("\n" if "\n" in body else "\r")
        self.texts = [line.strip()[:_LONGEST_GLANCE] for line in self.raw]
        self.marks: list[Mark | None] = [None] * len(self.raw)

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

    def paragraphs(self) -> Iterator[tuple[int, int]]:
        """Each run of open lines, as (first, one past the last)."""
        start = None
        for number, (text, mark) in enumerate(zip(self.texts, self.marks, strict=True)):
            if text and mark is None:
                start = number if start is None else start
            elif start is not None:
                yield start, number
                start = None
        if start is not None:
            yield start, len(self.raw)
