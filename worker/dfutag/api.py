"""The Python API: the worker's pipeline, with thread state in memory."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from threading import Lock
from typing import Any

from dfutag.intake.decoders import parse_record
from dfutag.intake.json_events import event_from
from dfutag.models import Models
from dfutag.pipeline.pipeline import Outcome, Pipeline, latest_states
from dfutag.schemas.errors import Rejected
from dfutag.schemas.events import Email, Event, Turn
from dfutag.schemas.state import ENDED_THREADS, ThreadState
from dfutag.schemas.tagging_settings import TaggingSettings, checked
from dfutag.schemas.units import Unit

Message = Event | Mapping[str, Any] | bytes
"""An event as an object, as a dict, or as the bytes of JSON or of a raw RFC 5322 message."""


def read_event(message: Message) -> Event:
    """Raise `Rejected` if the message is not valid."""
    if isinstance(message, bytes):
        return parse_record(message)
    if isinstance(message, dict) or not isinstance(message, Turn | Email):
        return event_from(message)
    return message


class Tagger:
    """Tags events, and remembers each thread until an event ends it. Safe to share between threads.

    Takes the worker's tagging settings: `email_model`, `turn_model`, `system`, `order` and `thresholds`.
    """

    def __init__(self, **settings: Any) -> None:
        self._pipeline = Pipeline(Models(checked(TaggingSettings, **settings)))
        self._states: dict[str, ThreadState] = {}
        self._ended: OrderedDict[str, None] = OrderedDict()  # oldest first
        self._lock = Lock()

    def tag(self, messages: Message | Iterable[Message]) -> list[Unit]:
        """The units of one message or of many, in order. If any is `Rejected`, no thread changes."""
        batch = [messages] if isinstance(messages, Turn | Email | Mapping | bytes | str) else list(messages)
        units: list[Unit] = []
        with self._lock:
            outcomes = self._pipeline.tag(map(read_event, batch), self._states)
            for outcome in filter(None, outcomes):
                if isinstance(outcome, Rejected):
                    raise outcome
                units += outcome.units
            self._remember(outcomes)
        return units

    def tag_each(self, events: Sequence[Event]) -> list[list[Unit] | Rejected]:
        """For each event, its units or the reason why it has none. A duplicate has an empty list."""
        with self._lock:
            outcomes = self._pipeline.tag(events, self._states)
            self._remember(outcomes)
        return [one if isinstance(one, Rejected) else one.units if one else [] for one in outcomes]

    def _remember(self, outcomes: Iterable[Outcome]) -> None:
        for thread_id, state in latest_states(outcomes).items():
            self._states[thread_id] = state
            self._ended.pop(thread_id, None)
            if not state.message_count:
                self._ended[thread_id] = None
        while len(self._ended) > ENDED_THREADS:
            del self._states[self._ended.popitem(last=False)[0]]
