"""Label: one model gives an act to every unit of the messages that are its to tag."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from dfutag.pipeline.admit import Message
from dfutag.pipeline.link import Links
from dfutag.schemas.state import History
from dfutag.schemas.units import DecidedBy
from dfutag.tagging.batch import Batch, Messages, speaker_symbol
from dfutag.tagging.tagger import Tagger
from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import symbols

Label = tuple[str, float, DecidedBy, bool | None]
"""A unit's act, the confidence in it, how it was chosen, and whether the unit shows overt power."""


@dataclass(frozen=True)
class Labelled:
    """One entry for each message of a batch."""

    labels: list[list[Label]]
    histories: list[History]


def gather(lane: Mapping[int, Message], linked: Sequence[Links], uses_speakers: bool, lexicon: Lexicon) -> Batch:
    """Messages, under the numbers that their links use, as a tagger reads them. Each must have a unit."""
    places = {number: place for place, number in enumerate(lane)}
    follows = (linked[number].follows for number in lane)
    cuts = [message.cut for message in lane.values()]
    given_acts, first_unit = {}, 0
    for cut in cuts:
        if cut.event.units:
            for unit, given in enumerate(cut.event.units, first_unit):
                if not isinstance(given, str) and given.act:
                    given_acts[unit] = given.act
        first_unit += len(cut.texts)
    messages = Messages(
        texts=list(chain.from_iterable(cut.texts for cut in cuts)),
        sizes=[len(cut.texts) for cut in cuts],
        positions=[message.position for message in lane.values()],
        speakers=[speaker_symbol(m.cut.event.author, m.position, uses_speakers) for m in lane.values()],
        follows=[places[link] if isinstance(link, int) else link.context if link else None for link in follows],
        given_acts=given_acts,
    )
    return Batch(messages, lexicon)


def label(batch: Batch, tagger: Tagger) -> Labelled:
    tags, names = tagger.tag(batch), tagger.bundle.manifest.acts
    acts = list(map(names.__getitem__, tags.acts.tolist()))
    power = [None] * len(acts) if tags.overt_power is None else tags.overt_power.tolist()
    labels: list[Label] = list(zip(acts, tags.confidences.round(3).tolist(), tags.decided_by, power, strict=True))
    for unit, act in batch.given_acts.items():
        labels[unit] = act, 1.0, "given", power[unit]

    ends = (batch.last_units + 1).tolist()
    contexts = batch.assuming(symbols(names)[tags.acts]).contexts()
    return Labelled(
        labels=[labels[start:end] for start, end in pairwise([0, *ends])],
        histories=[History(context, labels[end - 1][0]) for context, end in zip(contexts, ends, strict=True)],
    )
