"""What a reproduction reports."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.rows]
        lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
        return f"### {self.title}\n\n" + "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Plot:
    file_name: str
    svg: bytes


def percent(share: float) -> str:
    return f"{100 * share:.1f}"
