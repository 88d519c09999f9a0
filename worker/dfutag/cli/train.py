"""`dfutag train`."""

from pathlib import Path
from typing import Any

import click

from dfutag.cli.escaping import printable
from dfutag.cli.options import EXISTING_PATH, corpus_options, rule_options


@click.command("train")
@corpus_options(default_split="train")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The bundle's folder.")
@click.option("--name", help="The model's name in units and metrics. Default: the folder's.")
@click.option("--base", type=EXISTING_PATH, help="A larger corpus to add CORPUS to.")
@click.option("--learner", metavar="NAME", default="svm", show_default=True, help="Or memory.")
@click.option(
    "--search",
    type=click.Choice(["full", "quick", "none"]),
    help="svm: each act's feature search. Default: quick. With none, every act gets every feature.",
)
@click.option("--spoken-copies", is_flag=True, default=None, help="svm: also learn lower-cased, unpunctuated copies.")
@rule_options
@click.option("--bigrams", type=click.Choice(["set", "slots", "none"]), help="memory: default set.")
@click.option("--slots", type=int, help="memory: how many slots. Default: 30.")
@click.option("--hash", type=click.Choice(["sum", "xor"]), help="memory: of the character codes. Default: sum.")
@click.option("--empty-slots-match", is_flag=True, default=None, help="memory: two empty slots count as a match.")
@click.option("--history/--no-history", default=None, help="memory: use the previous acts. Default: yes.")
@click.option("-k", "--k", type=int, help="memory: how many distances vote. Default: 3.")
@click.option("--least-votes", type=int, help="memory: more distances vote, up to this. Default: 30 for a set, else 0.")
def command(
    corpus: Path,
    split: str,
    continuations: Any,
    out: Path,
    name: str | None,
    base: Path | None,
    learner: str,
    **flags: Any,
) -> None:
    """Train a model on labelled threads.

    CORPUS is JSON Lines, CSV (thread, message, speaker, text, act), or the Switchboard or MRDA files.
    """
    from dfutag.learners import learner_named
    from dfutag.training.corpora import added_to, read_corpus

    chosen = learner_named(learner)
    threads, name = read_corpus(corpus, split, continuations), name or out.resolve().name
    if base:
        threads = added_to(read_corpus(base, split, continuations), threads)
    out.mkdir(parents=True, exist_ok=True)
    bundle = chosen.train(threads, name, {flag: value for flag, value in flags.items() if value not in (None, ())})
    bundle.save(out)
    acts, units = len(bundle.manifest.acts), sum(bundle.manifest.counts)
    click.echo(printable(f"Saved {bundle.version} in {out}: {acts} acts from {units:,} units."))
