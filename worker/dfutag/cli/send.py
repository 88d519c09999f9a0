"""`dfutag send`."""

import sys
from os.path import normpath
from pathlib import Path
from typing import Any

import click

from dfutag.cli.escaping import complain
from dfutag.cli.options import config_option, connection_options, files_argument


@click.command("send")
@files_argument
@click.option("--from-the-start", is_flag=True, help="Also send what an interrupted run with these files has sent.")
@connection_options
@config_option
def command(files: tuple[Path, ...], from_the_start: bool, **flags: Any) -> None:
    """Publish files as events, keyed by thread.

    FILES are .eml, mbox, Maildir, event JSONL, or - for standard input. A bad record is named on standard error and
    makes the exit status 1; the others are still sent. If it is interrupted, run it again: it resumes.
    """
    from dfutag.cli.inputs import STDIN, Inputs
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.clients.choice import client_for
    from dfutag.stream.sending import Source, send_events

    inputs, settings = Inputs(files, show_progress=True), load_settings(**flags)
    # Named by the first file alone, since a pattern may match more files each time.
    name = "-" if files[0] == STDIN else normpath(files[0].absolute())
    source = Source(name, inputs.is_pipe, from_the_start)
    sent = send_events(settings, client_for(settings), source, inputs.batches(), inputs.report, complain)
    resumed = f", after the {sent.before:,} that an interrupted run had sent" if sent.before else ""
    click.echo(f"Sent {sent.now:,} {'event' if sent.now == 1 else 'events'}{resumed}.", err=True)
    sys.exit(bool(inputs.rejected))
