"""`dfutag tail`."""

import sys
from contextlib import closing, suppress
from typing import Any

import click

from dfutag.cli.escaping import complain
from dfutag.cli.options import config_option, connection_options, format_option


@click.command("tail")
@click.option("--from-beginning", is_flag=True, help="Start with the oldest unit, not the next one.")
@click.option("--no-follow", is_flag=True, help="Show the units that are there, from the beginning, and stop.")
@format_option
@connection_options
@config_option
def command(from_beginning: bool, no_follow: bool, output_format: str | None, **flags: Any) -> None:
    """Follow committed units."""
    from dfutag.cli.display import UnitPrinter, wants_jsonl
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.following import follow_units

    printer = UnitPrinter()
    batches = follow_units(load_settings(**flags), from_beginning or no_follow, no_follow, complain)
    with suppress(KeyboardInterrupt), closing(batches):
        for records in filter(None, batches):
            if wants_jsonl(output_format):
                sys.stdout.buffer.write(b"".join(published + b"\n" for published, _ in records))
                sys.stdout.buffer.flush()
            else:
                printer.show(unit for _, unit in records)
