"""(events, thread states) -> (units, new states), with no I/O.

The worker, `dfutag tag`, the Python API and evaluation all come through here. The result never depends on how events
are divided into batches.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xxhash import xxh3_128_digest

from dfutag.mail.threads import canonical_id, parent_of, thread_of
from dfutag.mail.zones import cut_email
from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.events import Email, Event, EventType
from dfutag.schemas.limits import MAX_UNITS
from dfutag.schemas.state import FINGERPRINT_BYTES, WINDOW, History, ThreadState
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.schemas.units import NO_ACT, DecidedBy, Unit
from dfutag.tagging.acts import ACT_NAMES
from dfutag.tagging.batch import Batch, Messages, speaker_symbol
from dfutag.tagging.models import Models
from dfutag.tagging.tagger import Tagger
from dfutag.text.lexicon import Lexicon
from dfutag.text.sentences import Span
from dfutag.text.symbols import symbol
from dfutag.text.turns import cut_turn

Observer = Callable[[Tagger, Batch], None]
"""Sees each batch just after it is tagged."""

_Label = tuple[str, str, str, float, DecidedBy, bool | None]  # text, act, its name, confidence, how, overt power
_Places = Sequence[Span | tuple[None, None]]

_NOWHERE = (None, None)
_NOTHING: dict[EventType, _Label] = {
    "email": ("", NO_ACT, ACT_NAMES[NO_ACT], 1.0, "empty", False),
    "turn": ("", NO_ACT, ACT_NAMES[NO_ACT], 1.0, "empty", None),
}
_NEW_THREAD = ThreadState(1, "turn", 0, b"", None, ())
_UNITS_AT_ONCE = 2_000  # more would fall out of the processor's cache
_KEPT_FINGERPRINTS = slice((1 - WINDOW) * FINGERPRINT_BYTES, None)


class Tagged(NamedTuple):
    outcomes: list[list[Unit] | Rejected]  # for each event; a duplicate has no units
    states: dict[str, ThreadState | None]  # of the threads that changed; None for one that ended


class Pipeline:
    """Not thread-safe."""

    def __init__(self, settings: TaggingSettings, observe: Observer | None = None) -> None:
        self.models = Models(settings)
        self._observe = observe
        self._lexicon = Lexicon()

    def tag(self, events: Sequence[Event], states: Mapping[str, ThreadState]) -> Tagged:
        """Tag events in order. `states` is only read."""
        threads: dict[str, ThreadState] = {}
        outcomes: list[list[Unit] | Rejected] = []
        pending = iter(events)
        while len(outcomes) < len(events):
            for lane in self._gather(pending, states, threads, outcomes):
                lane.tag(self._lexicon, self._observe)
        return Tagged(
            outcomes, {thread_id: state if state.message_count else None for thread_id, state in threads.items()}
        )

    def _gather(
        self,
        events: Iterator[Event],
        states: Mapping[str, ThreadState],
        threads: dict[str, ThreadState],
        outcomes: list[list[Unit] | Rejected],
    ) -> list["_Lane"]:
        """Take events until a lane is full. Their units, and their threads' histories, are yet to be filled in."""
        lanes: dict[EventType, _Lane] = {}
        for event in events:
            thread_id = event.thread_id or thread_of(event)
            thread = threads.get(thread_id) or states.get(thread_id) or _NEW_THREAD
            digest = _digest(event, thread_id, thread.message_count)
            fingerprint = digest[:FINGERPRINT_BYTES]
            if event.message_id and fingerprint in thread.fingerprints:
                outcomes.append([])
                continue

            lane = lanes.get(event.type) or lanes.setdefault(event.type, _Lane(self.models[event.type]))
            turn, emails, position = thread.turn, thread.emails, thread.message_count
            try:
                if event.type == "turn":
                    units, turn = lane.add(event, thread_id, digest, position, event.speaker, turn)
                else:
                    units, after = lane.add(event, thread_id, digest, position, event.sender, _answered(event, thread))
                    emails = (*emails[1 - WINDOW :], (symbol(canonical_id(event.message_id) or ""), after))
            except Rejected as rejected:
                outcomes.append(rejected)
                continue
            outcomes.append(units)
            fingerprints = thread.fingerprints[_KEPT_FINGERPRINTS] + fingerprint
            thread = ThreadState(1, event.type, position + 1, fingerprints, turn, emails)
            threads[thread_id] = _NEW_THREAD if event.end_of_thread else thread
            if len(lane.messages.texts) >= _UNITS_AT_ONCE:
                break
        return list(lanes.values())


def _digest(event: Event, thread_id: str, position: int) -> bytes:
    """Identifies a message by its id and content; one without an id, by its place and time as well."""
    content = event.text if event.units is None else [u if isinstance(u, str) else (u.text, u.act) for u in event.units]
    identity = event.message_id or (position, event.timestamp and event.timestamp.isoformat())
    if event.type == "email":
        # The same message may come again with other line endings, or with a list's name put in its subject.
        content = f"{event.html or ''}{content or ''}".replace("\r\n", "\n").rstrip() or event.subject
    return xxh3_128_digest(f"{thread_id}\0{identity}\0{content}".encode())


def _answered(email: Email, thread: ThreadState) -> History | None:
    """The history after the message that an email answers if that is remembered, else after the latest."""
    latest = thread.emails[-1][1] if thread.emails else None
    parent = parent_of(email)
    return dict(thread.emails).get(symbol(parent), latest) if parent else latest


def _cut(event: Event) -> tuple[list[str], _Places]:
    spans: Sequence[Span] | None = None
    if event.units is not None:
        texts = [unit if isinstance(unit, str) else unit.text for unit in event.units]
    elif event.type == "turn":
        text = event.text or ""
        spans = cut_turn(text)
        texts = [text[start:end] for start, end in spans]
    else:
        texts, spans = cut_email(event)
    if len(texts) > MAX_UNITS:
        raise Rejected(Reason.OVER_LIMIT, f"the message has {len(texts):,} units; the limit is {MAX_UNITS:,}")
    return texts, spans or [_NOWHERE] * len(texts)


class _Lane:
    """The messages of a batch that one model tags."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self._uses_speakers = tagger.bundle.manifest.uses_speakers
        self.messages = Messages()
        self._waiting: list[tuple[list[Unit], Event, str, bytes, int, str | None, _Places, History | None]] = []

    def add(
        self, event: Event, thread_id: str, digest: bytes, position: int, speaker: str | None, before: History | None
    ) -> tuple[list[Unit], History | None]:
        """Return the event's units and the history after it, both of which `tag` will fill in."""
        texts, places = _cut(event)
        units: list[Unit] = []
        self._waiting.append((units, event, thread_id, digest, position, speaker, places, before))
        if not texts:
            return units, before
        if event.units:
            for number, unit in enumerate(event.units, start=len(self.messages.texts)):
                if not isinstance(unit, str) and unit.act:
                    self.messages.given_acts[number] = unit.act
        return units, self.messages.add(texts, position, speaker_symbol(speaker, position, self._uses_speakers), before)

    def tag(self, lexicon: Lexicon, observe: Observer | None) -> None:
        labels = self._label(lexicon, observe) if self.messages.texts else iter(())
        model = self._tagger.bundle.version
        for units, event, thread_id, digest, position, speaker, places, before in self._waiting:
            kind, timestamp, message_id, metadata = event.type, event.timestamp, event.message_id, event.metadata
            previous, count, stem = before.last_act if before else None, len(places), digest.hex()
            for index, (start, end) in enumerate(places or [_NOWHERE]):
                text, act, name, confidence, decided_by, power = next(labels) if count else _NOTHING[kind]
                # Positional arguments build a unit faster than keywords.
                unit = Unit(
                    1, f"{stem}-{index}", kind, timestamp, thread_id, message_id, position, index, count, speaker,
                    text, start, end, act, name, confidence, decided_by, previous, power, model, metadata,
                )  # fmt: skip
                units.append(unit)
                previous = act

    def _label(self, lexicon: Lexicon, observe: Observer | None) -> Iterator[_Label]:
        batch = Batch(self.messages, lexicon)
        tags = self._tagger.tag(batch)
        if observe:
            observe(self._tagger, batch)
        acts = list(map(self._tagger.bundle.manifest.acts.__getitem__, tags.acts.tolist()))
        confidences, decided_by = tags.confidences.round(3).tolist(), tags.decided_by
        power = [None] * len(acts) if tags.overt_power is None else tags.overt_power.tolist()
        for number, act in batch.given_acts.items():
            acts[number], confidences[number], decided_by[number] = act, 1.0, "given"
        for history, context, last in zip(
            self.messages.histories, batch.contexts(), batch.last_units.tolist(), strict=True
        ):
            history.context, history.last_act = context, acts[last]
        return zip(batch.texts, acts, map(ACT_NAMES.get, acts, acts), confidences, decided_by, power, strict=True)
