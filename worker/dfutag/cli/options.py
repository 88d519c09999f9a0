"""Flags that several commands share. Their defaults live in the settings, so that a flag only ever overrides."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

SYSTEMS = click.Choice(["bas", "dac", "dac-mp", "dac-cmp"], case_sensitive=False)
EXISTING_PATH = click.Path(exists=True, path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


config_option = click.option(
    "--config", type=EXISTING_PATH, envvar="DFUTAG_CONFIG", help="A TOML file of settings; see docs/settings.md."
)

files_argument = click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "jsonl"], case_sensitive=False),
    help="Default: text on a terminal, jsonl in a pipe.",
)


def connection_options(command: Command) -> Command:
    return _together(
        click.option("--bootstrap-servers", metavar="HOST:PORT,...", help="Default: localhost:9092."),
        click.option("--group", help="The consumer group. Default: the topic prefix."),
        click.option("--topic-prefix", help="Default: dfutag."),
        click.option("--client", metavar="kafka-python|confluent", help="Default: kafka-python."),
    )(command)


def rule_options(command: Command) -> Command:
    return _together(
        click.option("--system", type=SYSTEMS, help="The decision rule. The shipped models use dac-cmp."),
        click.option("--order", metavar="ACT,...", help="Acts that go first in the cascade; dac-mp prefers the first."),
        click.option("--threshold", "thresholds", metavar="ACT=P", multiple=True, help="Lower P finds more of ACT."),
    )(command)


def model_options(command: Command) -> Command:
    return _together(
        click.option("--email-model", metavar="NAME|DIR", help="Default: email."),
        click.option("--turn-model", metavar="NAME|DIR", help="Default: swda, trained on a non-commercial corpus."),
        rule_options,
    )(command)


def corpus_options(default_split: str) -> Callable[[Command], Command]:
    return _together(
        click.argument("corpus", type=EXISTING_PATH),
        click.option("--split", default=default_split, show_default=True, help="If CORPUS is a folder with splits."),
        click.option(
            "--continuations",
            type=click.Choice(["merge", "keep", "drop", "inherit"]),
            default="merge",
            show_default=True,
            help="Switchboard's + tag: joined to its start, an act of its own, left out, or left with its start's act.",
        ),
    )
