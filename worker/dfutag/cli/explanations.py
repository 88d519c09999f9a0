"""Prints explanations."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from dfutag.cli.display import act_label, printable, table, terminal
from dfutag.tagging.acts import ACT_NAMES
from dfutag.tagging.batch import Batch
from dfutag.tagging.explanations import Step, explain_memory, explain_svm
from dfutag.tagging.memory import MemoryTagger
from dfutag.tagging.svm import SvmTagger
from dfutag.tagging.tagger import Tagger

_WORTH_SHOWING = 0.02
_HOW = {
    "cascade": "the first to fire",
    "fallback": "no preferred act fired, and it is the most probable",
    "highest": "the most probable",
    "neighbours": "the vote of the nearest training units",
}


def print_explanations(tagger: Tagger, batch: Batch, top: int) -> None:
    console, tags = terminal(), tagger.tag(batch)
    for unit, tables in enumerate(_tables(tagger, batch, top)):
        console.print()
        console.print(printable(batch.texts[unit]), style="bold underline")
        if unit in batch.given_acts:
            console.print(act_label(batch.given_acts[unit]), "as given")
            continue
        act = tagger.bundle.manifest.acts[tags.acts[unit]]
        verdict = f" ({printable(ACT_NAMES.get(act, act))}), confidence {tags.confidences[unit]:.2f}: "
        console.print(Text.assemble(act_label(act), verdict, _HOW[tags.decided_by[unit]]))
        for shown in tables:
            console.print(shown)


def _tables(tagger: Tagger, batch: Batch, top: int) -> Iterator[list[RenderableType]]:
    if isinstance(tagger, MemoryTagger):
        for neighbours in explain_memory(tagger, batch):
            rows = [
                (one.words[:70], " ".join(f"{act}:{count}" for act, count in one.votes.items()), f"{one.distance:.4f}")
                for one in neighbours[:top]
            ]
            yield [table(None, (f"neighbour (of {len(neighbours):,})", "votes", "distance"), rows, 2)]
    elif isinstance(tagger, SvmTagger):
        for act, steps, features in explain_svm(tagger, batch):
            shown = [
                (number, act_label(step.act), _outcome(step, act), f"{step.probability:.3f}", f"{step.threshold:.2f}")
                for number, step in enumerate(steps, start=1)
                if len(steps) <= top or step.probability > _WORTH_SHOWING or step.act == act
            ]
            yield [
                table(None, ("step", "act", "", "probability", "threshold"), shown, 3),
                table(None, ("feature", "log-odds"), [(name, f"{weight:+.2f}") for name, weight in features[:top]]),
            ]


def _outcome(step: Step, chosen: str) -> str:
    return ", ".join(filter(None, ("fires" * int(step.probability > step.threshold), "chosen" * (step.act == chosen))))
