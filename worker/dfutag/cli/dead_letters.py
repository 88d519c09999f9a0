"""`dfutag dead-letters`."""

import sys
from typing import Any

import click

from dfutag.cli.escaping import printable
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

    for letter in list_dead_letters(load_settings(**flags)):
        if letter.reason not in reasons:
            continue
        origin = f"{letter.rejected_at:%Y-%m-%d %H:%M:%S} {letter.topic}[{letter.partition}] offset {letter.offset}"
        summary = printable(f"{origin} ({letter.size:,} bytes) {letter.reason}: {letter.detail}")
        click.echo(letter.model_dump_json() if wants_jsonl(output_format) else summary)


@command.command("replay")
@_reason_option
@connection_options
@config_option
def replay_command(reasons: tuple[str, ...], **flags: Any) -> None:
    """Send rejects back to the topic that they came from. Each is sent once, however often this runs."""
    from dfutag.schemas.errors import Reason
    from dfutag.schemas.settings import load_settings
    from dfutag.stream.dead_letters import replay_dead_letters

    replayed = replay_dead_letters(load_settings(**flags), [Reason(reason) for reason in dict.fromkeys(reasons)])
    for letter in replayed.lost:
        origin = f"{letter.topic}[{letter.partition}] offset {letter.offset}"
        click.echo(f"dfutag: Only a prefix of {origin} was kept, and the original has expired.", err=True)
    click.echo(f"Replayed {replayed.sent:,}.", err=True)
    sys.exit(bool(replayed.lost))
