"""`dfutag reproduce`."""

from pathlib import Path
from typing import Any

import click

from dfutag.cli.options import EXISTING_PATH


@click.command("reproduce")
@click.argument("corpus", type=EXISTING_PATH)
@click.option(
    "--paper", type=click.Choice(["cascade", "memory"]), help="Default: memory for Switchboard, else cascade."
)
@click.option("--search", type=click.Choice(["full", "quick", "none"]), default="full", show_default=True)
@click.option("--samples", type=click.IntRange(0), default=5, show_default=True, help="Samples of the paper's size.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder for plots.")
def command(corpus: Path, paper: str | None, search: Any, samples: int, out: Path) -> None:
    """Print a paper's tables, as Markdown, beside its own figures.

    CORPUS is the folder of the email corpus or of Switchboard. With the full search, the cascade's tables take most of
    an hour on two cores.
    """
    from dfutag.cli.escaping import printable
    from dfutag.papers.cascade_tables import cascade_tables
    from dfutag.papers.memory_tables import memory_tables
    from dfutag.papers.tables import Plot
    from dfutag.training.corpora import read_whole_corpus

    is_memory = paper == "memory" or (paper is None and (corpus / "splits.json").exists())
    for result in (
        memory_tables(corpus, samples) if is_memory else cascade_tables(read_whole_corpus(corpus), search, samples)
    ):
        if isinstance(result, Plot):
            out.mkdir(parents=True, exist_ok=True)
            (out / result.file_name).write_bytes(result.svg)
            click.echo(f"![]({result.file_name})\n")
        else:
            click.echo("\n".join(map(printable, result.markdown().split("\n"))))
