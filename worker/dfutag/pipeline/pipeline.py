"""The steps in their order: cut, admit, link, label, remember, emit.

The worker, `dfutag tag`, the Python API and evaluation all come through here. The result never depends on how events
are divided into batches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from dfutag.pipeline.admit import Message, admit
from dfutag.pipeline.cut import Cut, cut
from dfutag.pipeline.emit import emit
from dfutag.pipeline.label import Label, gather, label
from dfutag.pipeline.link import Links, link, resolve
from dfutag.pipeline.remember import remember
from dfutag.schemas.errors import Rejected
from dfutag.schemas.events import Event, EventType
from dfutag.schemas.state import History, ThreadState
from dfutag.schemas.units import Unit
from dfutag.tagging.batch import Batch
from dfutag.tagging.tagger import Tagger
from dfutag.text.lexicon import Lexicon

Observer = Callable[[Tagger, Batch], None]
"""Sees each batch that a model is given."""

# More units would fall out of the processor's cache, and memory grows with the characters.
_UNITS_AT_ONCE, _CHARS_AT_ONCE = 2_000, 200_000


class Tagged(Struct, frozen=True, gc=False):
    thread_id: str
    units: list[Unit]
    state: ThreadState  # of the thread, just after this message


Outcome = Tagged | Rejected | None
"""What became of an event. None means that it was a duplicate."""


def latest_states(outcomes: Iterable[Outcome]) -> dict[str, ThreadState]:
    return {outcome.thread_id: outcome.state for outcome in outcomes if isinstance(outcome, Tagged)}


class Pipeline:
    """Not thread-safe."""

    def __init__(self, models: Mapping[EventType, Tagger], observe: Observer | None = None) -> None:
        self.models = models
        self._observe = observe
        self._lexicon = Lexicon()

    def tag(self, events: Iterable[Event], states: Mapping[str, ThreadState]) -> list[Outcome]:
        """An outcome for each event, in order. `states` is only read."""
        return list(chain.from_iterable(self.tag_in_portions(events, states)))

    def tag_in_portions(self, events: Iterable[Event], states: Mapping[str, ThreadState]) -> Iterator[list[Outcome]]:
        """The same outcomes, a bounded piece of work at a time. The caller may stop after any."""
        changed: dict[str, ThreadState] = {}
        for portion in _cut_in_portions(events, self.models):
            cuts = [one for one in portion if isinstance(one, Cut)]
            known = {c.thread_id: state for c in cuts if (state := changed.get(c.thread_id) or states.get(c.thread_id))}
            admitted = admit(cuts, known)
            tagged = self._tag([message for message in admitted if message], known)
            changed |= latest_states(tagged)

            # Back into the order of the events, among the rejects and the duplicates.
            messages, results = iter(admitted), iter(tagged)
            yield [one if isinstance(one, Rejected) else next(results) if next(messages) else None for one in portion]

    def _tag(self, messages: Sequence[Message], states: Mapping[str, ThreadState]) -> list[Tagged]:
        linked = link(messages, states)
        labels, histories = self._label(messages, linked)
        tagged = []
        for number, (message, links) in enumerate(zip(messages, linked, strict=True)):
            model = self.models[message.cut.event.type].version
            units = emit(message, labels.get(number), resolve(links.follows, histories), model)
            tagged.append(Tagged(message.cut.thread_id, units, remember(message, links, histories)))
        return tagged

    def _label(
        self, messages: Sequence[Message], linked: Sequence[Links]
    ) -> tuple[dict[int, list[Label]], dict[int, History]]:
        """The labels of each message that has units, and the history that it leaves, by its number."""
        labels: dict[int, list[Label]] = {}
        histories: dict[int, History] = {}
        for event_type in dict.fromkeys(message.cut.event.type for message in messages if message.cut.texts):
            lane = {n: m for n, m in enumerate(messages) if m.cut.event.type == event_type and m.cut.texts}
            tagger = self.models[event_type]
            batch = gather(lane, linked, tagger.bundle.manifest.uses_speakers, self._lexicon)
            if self._observe:
                self._observe(tagger, batch)
            labelled = label(batch, tagger)
            labels.update(zip(lane, labelled.labels, strict=True))
            histories.update(zip(lane, labelled.histories, strict=True))
        return labels, histories


def _cut_in_portions(events: Iterable[Event], models: Mapping[EventType, Tagger]) -> Iterator[list[Cut | Rejected]]:
    portion: list[Cut | Rejected] = []
    units = chars = 0
    for event in events:
        most_units = models[event.type].most_units
        try:
            portion.append(one := cut(event, most_units))
        except Rejected as rejected:
            # Its traceback would keep all that was made of an oversize message alive.
            portion.append(rejected.with_traceback(None))
            continue
        units, chars = units + len(one.texts), chars + sum(map(len, one.texts))
        if units >= _UNITS_AT_ONCE or units >= most_units or chars >= _CHARS_AT_ONCE:
            yield portion
            portion, units, chars = [], 0, 0
    yield portion
