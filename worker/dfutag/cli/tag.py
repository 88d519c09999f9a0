"""`dfutag tag`."""

import sys
from pathlib import Path
from typing import Any

import click

from dfutag.cli.options import config_option, files_argument, format_option, model_options


@click.command("tag")
@files_argument
@format_option
@click.option("--show-zones", is_flag=True, help="In place of units, show what each email's body was found to hold.")
@model_options
@config_option
def command(files: tuple[Path, ...], output_format: str | None, show_zones: bool, **flags: Any) -> None:
    """Tag files, with no broker.

    FILES are .eml, mbox, Maildir, event JSONL, or - for standard input. A bad record is named on standard error and
    makes the exit status 1; the others are still tagged.
    """
    from dfutag.api import Tagger
    from dfutag.cli.display import UnitPrinter, wants_jsonl
    from dfutag.cli.inputs import Inputs
    from dfutag.cli.zones import print_zones
    from dfutag.schemas.errors import Rejected
    from dfutag.schemas.settings import load_settings
    from dfutag.schemas.units import encode_units

    inputs = Inputs(files, show_progress=not sys.stdout.isatty())
    if show_zones:
        print_zones(inputs, as_jsonl=output_format == "jsonl")
        sys.exit(bool(inputs.rejected))
    tagger, printer = Tagger(**load_settings(**flags).tagging), UnitPrinter()
    for origins, events in inputs.batches():
        units = []
        for origin, outcome in zip(origins, tagger.tag_each(events), strict=True):
            if isinstance(outcome, Rejected):
                inputs.report(origin, outcome)
            else:
                units += outcome
        if wants_jsonl(output_format):
            for start in range(0, len(units), 2_000):
                sys.stdout.buffer.write(encode_units(units[start : start + 2_000]))
            sys.stdout.buffer.flush()
        else:
            printer.show(units)
    sys.exit(bool(inputs.rejected))
