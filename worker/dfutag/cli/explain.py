"""`dfutag explain`."""

import os.path
import sys
from pathlib import Path
from typing import Any

import click

from dfutag.cli.options import config_option, model_options


@click.command("explain")
@click.argument("messages", nargs=-1, required=True)
@click.option("--type", "event_type", type=click.Choice(["email", "turn"]), default="email", show_default=True)
@click.option("--top", default=8, show_default=True, type=click.IntRange(1), help="Features or neighbours to show.")
@model_options
@config_option
def command(messages: tuple[str, ...], event_type: str, top: int, **flags: Any) -> None:
    """Show why each unit gets its act.

    MESSAGES are files, as for `tag`, or the texts of one thread's messages, of the given --type.
    """
    from functools import partial

    from dfutag.cli.explanations import print_explanations
    from dfutag.cli.inputs import Inputs
    from dfutag.intake.json_events import event_from
    from dfutag.models import Models
    from dfutag.pipeline.pipeline import Pipeline
    from dfutag.schemas.errors import Rejected
    from dfutag.schemas.settings import load_settings

    # Path.exists raises on a text too long to be a name.
    are_files = all(message == "-" or os.path.exists(message) for message in messages)  # noqa: PTH110
    inputs = Inputs([Path(message) for message in messages if are_files], show_progress=False)
    events = [event for _, batch in inputs.batches() for event in batch]
    if not are_files:
        events = [event_from({"type": event_type, "thread_id": "explained", "text": text}) for text in messages]
    pipeline = Pipeline(Models(load_settings(**flags)), observe=partial(print_explanations, top=top))
    for outcome in pipeline.tag(events, {}):
        if isinstance(outcome, Rejected):
            raise outcome
    sys.exit(bool(inputs.rejected))
