"""`dfutag send`."""

import sys
from pathlib import Path
from typing import Any

import click

from dfutag.cli.options import config_option, connection_options, files_argument


@click.command("send")
@files_argument
@connection_options
@config_option
def command(files: tuple[Path, ...], **flags: Any) -> None:
    """Publish files as events, keyed by thread.

    FILES are .eml, mbox, Maildir, event JSONL, or - for standard input. A bad record is named on standard error and
    makes the exit status 1; the others are still sent.
    """
    from dfutag.cli.inputs import Inputs
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.endpoints import send_events

    inputs = Inputs(files, show_progress=True)
    sent = send_events(load_settings(**flags), (events for _, events in inputs.batches()))
    click.echo(f"Sent {sent:,} {'event' if sent == 1 else 'events'}.", err=True)
    sys.exit(bool(inputs.rejected))
