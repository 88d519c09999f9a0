"""(events, thread states) -> (units, new states), with no I/O.

The worker, `dfutag tag`, the Python API and evaluation all come through here. The result never depends on how events
are divided into batches.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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

_Tail = History | int | None
"""Where a conversation stands: a stored history, the number of a message in this batch, or its beginning."""

_Places = Sequence[Span | tuple[None, None]]
_NOWHERE = (None, None)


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
        lanes: dict[EventType, _Lane] = {kind: _Lane(self.models[kind]) for kind in {event.type for event in events}}
        threads: dict[str, _Thread] = {}
        outcomes: list[list[Unit] | Rejected] = []
        for event in events:
            thread_id = event.thread_id or thread_of(event)
            thread = threads.get(thread_id) or _Thread.resumed(states.get(thread_id))
            digest = _digest(event, thread_id, thread.message_count)
            if event.message_id and digest[:FINGERPRINT_BYTES] in thread.fingerprints:
                outcomes.append([])
                continue
            try:
                units, tail = lanes[event.type].add(event, thread_id, digest, thread)
            except Rejected as rejected:
                outcomes.append(rejected)
                continue
            outcomes.append(units)
            thread.advance(event, digest, tail)
            threads[thread_id] = _Thread.resumed(None) if event.end_of_thread else thread

        histories = {kind: lane.tag(self._lexicon, self._observe) for kind, lane in lanes.items()}
        turns, emails = histories.get("turn", []), histories.get("email", [])
        return Tagged(outcomes, {thread_id: thread.state(turns, emails) for thread_id, thread in threads.items()})


def _digest(event: Event, thread_id: str, position: int) -> bytes:
    """Identifies a message by its id and content; one without an id, by its place and time as well."""
    content = event.text if event.units is None else [u if isinstance(u, str) else (u.text, u.act) for u in event.units]
    identity = event.message_id or (position, event.timestamp and event.timestamp.isoformat())
    if event.type == "email":
        # A mail server may pass the same message on with other line endings.
        content = f"{content}\0{event.html}".replace("\r\n", "\n").rstrip() if content or event.html else event.subject
    return xxh3_128_digest(f"{thread_id}\0{identity}\0{content}".encode())


@dataclass(slots=True)
class _Thread:
    """A thread's state while a batch is open."""

    type: EventType
    message_count: int
    fingerprints: bytes
    turn: _Tail
    emails: Sequence[tuple[int, _Tail]]

    @staticmethod
    def resumed(state: ThreadState | None) -> "_Thread":
        if state is None:
            return _Thread("turn", 0, b"", None, ())
        return _Thread(state.type, state.message_count, state.fingerprints, state.turn, state.emails)

    def answered_by(self, email: Email) -> _Tail:
        """The message that an email answers if it is remembered, else the latest."""
        latest = self.emails[-1][1] if self.emails else None
        if parent := parent_of(email):
            return dict(self.emails).get(symbol(parent), latest)
        return latest

    def advance(self, event: Event, digest: bytes, tail: _Tail) -> None:
        self.type = event.type
        self.message_count += 1
        self.fingerprints = self.fingerprints[(1 - WINDOW) * FINGERPRINT_BYTES :] + digest[:FINGERPRINT_BYTES]
        if event.type == "turn":
            self.turn = tail
        else:
            self.emails = (*self.emails[1 - WINDOW :], (symbol(canonical_id(event.message_id) or ""), tail))

    def state(self, turns: list[History], emails: list[History]) -> ThreadState | None:
        if not self.message_count:
            return None
        turn = turns[self.turn] if isinstance(self.turn, int) else self.turn
        answerable = [(key, emails[tail] if isinstance(tail, int) else tail) for key, tail in self.emails]
        return ThreadState(1, self.type, self.message_count, self.fingerprints, turn, tuple(answerable))


class _Lane:
    """The messages of a batch that one model tags."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self._uses_speakers = tagger.bundle.manifest.uses_speakers
        self._messages = Messages()
        self._waiting: list[tuple[list[Unit], Event, str, str, int, str | None, _Places, _Tail]] = []

    def add(self, event: Event, thread_id: str, digest: bytes, thread: _Thread) -> tuple[list[Unit], _Tail]:
        """Return the list that `tag` will fill with the event's units, and where the conversation will then stand."""
        if event.type == "turn":
            speaker, tail = event.speaker, thread.turn
        else:
            speaker, tail = event.sender, thread.answered_by(event)
        texts, places = self._cut(event)
        units: list[Unit] = []
        position = thread.message_count
        self._waiting.append((units, event, thread_id, digest.hex(), position, speaker, places, tail))
        if texts:
            follows = tail[0] if isinstance(tail, tuple) else tail
            tail = self._messages.add(texts, position, speaker_symbol(speaker, position, self._uses_speakers), follows)
        return units, tail

    def _cut(self, event: Event) -> tuple[list[str], _Places]:
        spans: Sequence[Span] | None = None
        if event.units is not None:
            texts = [unit if isinstance(unit, str) else unit.text for unit in event.units]
            for number, unit in enumerate(event.units, start=len(self._messages.texts)):
                if not isinstance(unit, str) and unit.act:
                    self._messages.given_acts[number] = unit.act
        elif event.type == "turn":
            text = event.text or ""
            spans = cut_turn(text)
            texts = [text[start:end] for start, end in spans]
        else:
            texts, spans = cut_email(event)
        if len(texts) > MAX_UNITS:
            raise Rejected(Reason.OVER_LIMIT, f"the message has {len(texts):,} units; the limit is {MAX_UNITS:,}")
        return texts, spans or [_NOWHERE] * len(texts)

    def tag(self, lexicon: Lexicon, observe: Observer | None) -> list[History]:
        """Fill in every waiting event's units, and return the history that each message leaves."""
        labels, histories = self._label(lexicon, observe) if self._messages.texts else ([], [])
        model, unused = self._tagger.bundle.version, iter(labels)
        for units, event, thread_id, digest, position, speaker, places, tail in self._waiting:
            previous = (histories[tail] if isinstance(tail, int) else tail or _NOWHERE)[1]
            count = len(places)
            for index, (start, end) in enumerate(places or [_NOWHERE]):
                text, act, name, confidence, decided_by, power = next(unused) if count else _NOTHING[event.type]
                # Positional arguments build a unit three times as fast as keywords.
                unit = Unit(
                    1, f"{digest}-{index}", event.type, event.timestamp, thread_id, event.message_id, position,
                    index, count, speaker, text, start, end, act, name, confidence, decided_by, previous, power,
                    model, event.metadata,
                )  # fmt: skip
                units.append(unit)
                previous = act
        return histories

    def _label(self, lexicon: Lexicon, observe: Observer | None) -> tuple[list["_Label"], list[History]]:
        batch = Batch(self._messages, lexicon)
        tags = self._tagger.tag(batch)
        if observe:
            observe(self._tagger, batch)
        acts = list(map(self._tagger.bundle.manifest.acts.__getitem__, tags.acts.tolist()))
        confidences, decided_by = tags.confidences.round(3).tolist(), tags.decided_by
        power = [None] * len(acts) if tags.overt_power is None else tags.overt_power.tolist()
        for number, act in batch.given_acts.items():
            acts[number], confidences[number], decided_by[number] = act, 1.0, "given"
        labels = list(zip(batch.texts, acts, map(ACT_NAMES.get, acts, acts), confidences, decided_by, power, strict=True))
        return labels, list(zip(batch.contexts(), map(acts.__getitem__, batch.last_units.tolist()), strict=True))


_Label = tuple[str, str, str, float, DecidedBy, bool | None]
_NOTHING: dict[EventType, _Label] = {
    "email": ("", NO_ACT, ACT_NAMES[NO_ACT], 1.0, "empty", False),
    "turn": ("", NO_ACT, ACT_NAMES[NO_ACT], 1.0, "empty", None),
}
