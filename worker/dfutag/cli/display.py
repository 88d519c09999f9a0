"""Shows units and zones. Users' text is only ever shown as text: no markup, and no control characters."""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dfutag.cli.escaping import printable
from dfutag.mail.lines import ZoneKind
from dfutag.mail.zones import Zone
from dfutag.schemas.units import Unit

_STYLES = {
    "bold red": "REQUEST_ACTION ad",
    "bold yellow": "REQUEST_INFORMATION qy qw qo qy^d qw^d qrr ^g br",
    "bold green": "COMMIT oo",
    "cyan": "ny nn na ng no aa aap ar arp",
    "blue": "INFORM sd sv",
}
_STYLE_OF = {act: style for style, acts in _STYLES.items() for act in acts.split()}


def terminal() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def wants_jsonl(output_format: str | None) -> bool:
    return output_format == "jsonl" or (output_format is None and not sys.stdout.isatty())


def act_label(act: str, name: str | None = None) -> Text:
    return Text(printable(name or act), style=_STYLE_OF.get(act, "magenta"))


def table(title: str | None, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> Table:
    """Text on the left, figures on the right."""
    columns = (
        Column(printable(name), justify="left" if n < text_columns else "right") for n, name in enumerate(header)
    )
    made = Table(*columns, title=title and printable(title), title_justify="left", title_style="bold", box=None)
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else printable(str(cell)) for cell in row))
    return made


class UnitPrinter:
    def __init__(self) -> None:
        self._console = terminal()
        self._thread_id: str | None = None

    def show(self, units: Iterable[Unit]) -> None:
        for (thread_id, _), message in groupby(units, key=lambda unit: (unit.thread_id, unit.message_index)):
            if thread_id != self._thread_id:
                self._console.print()
                self._console.print(printable(thread_id), style="bold underline")
                self._thread_id = thread_id
            widths = Column(width=16, no_wrap=True, style="dim"), Column(width=27, no_wrap=True), Column(width=4)
            grid = Table.grid(*widths, Column(overflow="fold", ratio=1), padding=(0, 1), expand=True)
            for unit in message:
                speaker = (unit.speaker or f"#{unit.message_index}") if unit.unit_index == 0 else ""
                text = Text.assemble(printable(unit.text), (" [overt power]" if unit.overt_power else "", "red"))
                grid.add_row(printable(speaker), act_label(unit.act, unit.act_name), f"{unit.confidence:.2f}", text)
            self._console.print(grid)

    def show_zones(self, heading: str, body: str, zones: Sequence[Zone]) -> None:
        self._console.print()
        self._console.print(printable(heading), style="bold underline")
        for zone in zones:
            authored = zone.kind is ZoneKind.AUTHORED
            self._console.print(
                zone.kind if authored else f"{zone.kind}: {zone.why}", style="bold green" if authored else "yellow"
            )
            lines = (printable(line) for line in body[zone.start : zone.end].strip().splitlines())
            self._console.print("\n".join(f"  {line}" for line in lines), style=None if authored else "dim")
