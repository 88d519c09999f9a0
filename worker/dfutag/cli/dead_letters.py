"""`dfutag dead-letters`."""

import sys
from typing import Any

import click

from dfutag.cli.escaping import complain, printable
from dfutag.cli.options import config_option, connection_options, format_option

# The values of `Reason`, spelled out so that --help does not wait for pydantic.
REASONS = ("invalid_json", "invalid_event", "invalid_mail", "over_limit", "internal_error")

_reason_option = click.option(
    "--reason", "reasons", type=click.Choice(REASONS), multiple=True, default=REASONS, help="Default: every reason."
)


@click.group("dead-letters")
def command() -> None:
    """Inspect rejected records, or send them again."""


@command.command("list")
@_reason_option
@format_option
@connection_options
@config_option
def list_command(reasons: tuple[str, ...], output_format: str | None, **flags: Any) -> None:
    """Show each reject's origin and reason. JSONL also has its original bytes."""
    from dfutag.cli.display import wants_jsonl
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.dead_letters import list_dead_letters

    for letter in list_dead_letters(load_settings(**flags), complain):
        if letter.reason not in reasons:
            continue
        origin = f"{letter.rejected_at:%Y-%m-%d %H:%M:%S} {letter.topic}[{letter.partition}] offset {letter.offset}"
        group = f", group {letter.group}" if letter.group else ""
        summary = printable(f"{origin} ({letter.size:,} bytes{group}) {letter.reason}: {letter.detail}")
        click.echo(letter.model_dump_json() if wants_jsonl(output_format) else summary)


@command.command("replay")
@_reason_option
@connection_options
@config_option
def replay_command(reasons: tuple[str, ...], **flags: Any) -> None:
    """Send the group's rejects to its workers again. Each is sent once, however often this runs."""
    from dfutag.schemas.errors import Reason
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.clients.choice import client_for
    from dfutag.stream.replay import replay_dead_letters

    settings = load_settings(**flags)
    replayed = replay_dead_letters(settings, client_for(settings), [*map(Reason, reasons)], complain)
    click.echo(f"Replayed {replayed.sent:,}.", err=True)
    for group, count in replayed.of_other_groups.items():
        click.echo(printable(f"Left {count:,} of another group's; replay those with --group {group}."), err=True)
    sys.exit(bool(replayed.unsent))
