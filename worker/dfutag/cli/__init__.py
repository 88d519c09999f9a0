"""The `dfutag` command. Each subcommand imports its heavy parts only when it runs, so that `--help` is instant."""

import io
import logging
import sys
from importlib import import_module
from typing import Any

import click

from dfutag.cli.escaping import printable
from dfutag.cli.tuning import collect_garbage_rarely

_COMMANDS = ("demo", "run", "send", "tail", "tag", "train", "evaluate", "explain", "reproduce", "dead-letters")
_TRAINING_LIBRARIES = ("sklearn", "joblib", "matplotlib", "jinja2")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"dfutag.cli.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            # It may quote an argument, and a shell's wildcard makes arguments of files' names.
            raise click.UsageError(printable(error.format_message()), error.ctx) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dfutag")
def dfutag() -> None:
    """Cut emails and dialog turns into units and tag each with its dialog act.

    The shipped models are English. The default turn model, swda, was trained on the Switchboard Dialog Act Corpus,
    which is licensed for non-commercial use.
    """


def main() -> None:
    """Run a command; a fault that the user can mend ends as one line and exit status 1."""
    collect_garbage_rarely()
    # Otherwise Python would print the Kafka client's warnings, which may hold records and settings.
    logging.getLogger().addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that cannot show every letter
    try:
        dfutag(prog_name="dfutag")
    except ModuleNotFoundError as error:
        if error.name not in _TRAINING_LIBRARIES:
            raise
        sys.exit(f"dfutag: This command needs {error.name}. Install dfutag's train extra.")
    except Exception as error:
        from dfutag.schemas.errors import DfutagError

        if not isinstance(error, DfutagError | OSError):
            raise
        sys.exit(f"dfutag: {printable(str(error))}")
