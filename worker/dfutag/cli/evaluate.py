"""`dfutag evaluate`."""

from pathlib import Path
from typing import Any

import click

from dfutag.cli.options import config_option, corpus_options, model_options

_CONFUSED_ACTS = 8


@click.command("evaluate")
@corpus_options(default_split="test")
@click.option("--model", metavar="NAME|DIR", help="Default: the turn model if CORPUS has speakers, else the email one.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write an HTML report here.")
@click.option("--as-recognised", "recognised", is_flag=True, help="Lower-case the text and remove its punctuation.")
@click.option("--gold-history", is_flag=True, help="Show the model the true previous acts, which it never has live.")
@model_options
@config_option
def command(
    corpus: Path,
    split: str,
    continuations: Any,
    model: str | None,
    output_format: str,
    report: Path | None,
    recognised: bool,
    gold_history: bool,
    **flags: Any,
) -> None:
    """Score a model on labelled threads, tagged exactly as the worker would tag them."""
    from dfutag.cli.display import act_label, table, terminal
    from dfutag.models import Models
    from dfutag.schemas.corpus import has_speakers
    from dfutag.schemas.events import EventType
    from dfutag.schemas.settings import load_settings
    from dfutag.training.corpora import read_corpus
    from dfutag.training.evaluation import evaluate
    from dfutag.training.examples import as_recognised
    from dfutag.training.report import headlines, html_report

    threads = read_corpus(corpus, split, continuations)
    threads = [as_recognised(thread) for thread in threads] if recognised else threads
    named = [kind for kind in ("email", "turn") if flags[f"{kind}_model"]]
    is_email = named == ["email"] if len(named) == 1 else not has_speakers(threads)
    if model:
        flags["email_model" if is_email else "turn_model"] = model
    event_type: EventType = "email" if is_email else "turn"
    result = evaluate(threads, Models(load_settings(**flags))[event_type], event_type, gold_history)
    if report:
        report.write_text(html_report(result), encoding="utf-8")
    if output_format == "json":
        click.echo(result.model_dump_json(indent=2))
        return

    acts = [
        (act_label(a), s.support, *(f"{100 * x:.1f}" for x in (s.precision, s.recall, s.f1)))
        for a, s in result.acts.items()
    ]
    names = list(result.acts)[:_CONFUSED_ACTS]
    confusion = [
        (n, act_label(act), *row[: len(names)])
        for n, (act, row) in enumerate(zip(names, result.confusion, strict=False), 1)
    ]
    bins = [(f"{one.confidence:.2f}", f"{one.accuracy:.2f}", one.units) for one in result.calibration.bins]
    for shown in (
        table(None, (result.model, f"{result.units:,} units, {result.history} history"), headlines(result).items()),
        table(None, ("act", "units", "precision", "recall", "F1"), acts),
        table(None, ("", "true act, predicted as:", *(str(n + 1) for n in range(len(names)))), confusion, 2),
        table(None, ("confidence", "accuracy", "units"), bins, 0),
    ):
        terminal().print(shown, "")
