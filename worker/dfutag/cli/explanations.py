"""Prints explanations."""

from rich.text import Text

from dfutag.cli.display import act_label, table, terminal
from dfutag.cli.escaping import printable
from dfutag.tagging.acts import ACT_NAMES
from dfutag.tagging.batch import Batch
from dfutag.tagging.tagger import Tagger

_HOW = {
    "cascade": "the first to fire",
    "fallback": "no preferred act fired, and it is the most probable",
    "highest": "the most probable",
    "neighbours": "the vote of the nearest training units",
}


def print_explanations(tagger: Tagger, batch: Batch, top: int) -> None:
    console, tags = terminal(), tagger.tag(batch)
    for unit, evidence in enumerate(tagger.explain(batch, top)):
        console.print()
        console.print(printable(batch.texts[unit]), style="bold underline")
        if unit in batch.given_acts:
            console.print(act_label(batch.given_acts[unit]), "as given")
            continue
        act, how = tagger.bundle.manifest.acts[tags.acts[unit]], tags.decided_by[unit]
        verdict = f" ({printable(ACT_NAMES.get(act, act))}), confidence {tags.confidences[unit]:.2f}: "
        console.print(Text.assemble(act_label(act), verdict, _HOW.get(how, how)))
        for one in evidence:
            rows = (
                [act_label(cell) if name == "act" else cell for name, cell in zip(one.header, row, strict=True)]
                for row in one.rows
            )
            console.print(table(None, one.header, rows, one.text_columns))
