"""The Python API: the worker's pipeline, with thread state in memory."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

from dfutag.mail.mime import parse_record
from dfutag.pipeline import Pipeline
from dfutag.schemas.errors import Rejected
from dfutag.schemas.events import Email, Event, Turn, event_from
from dfutag.schemas.state import ThreadState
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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A batch makes thousands of objects and no cycles. Searching them for cycles would add half to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Tagger:
    """Tags events, and remembers each thread until an event ends it. Safe to share between threads.

    Takes the worker's tagging settings: `email_model`, `turn_model`, `system`, `order` and `thresholds`.
    """

    def __init__(self, **settings: Any) -> None:
        self._pipeline = Pipeline(checked(TaggingSettings, **settings))
        self._states: dict[str, ThreadState] = {}
        self._lock = Lock()

    def tag(self, messages: Message | Iterable[Message]) -> list[Unit]:
        """The units of one message or of many, in order. If any is `Rejected`, no thread changes."""
        batch = [messages] if isinstance(messages, Turn | Email | Mapping | bytes | str) else list(messages)
        units: list[Unit] = []
        with self._lock, _collector_paused():
            events = [read_event(message) for message in batch]
            tagged = self._pipeline.tag(events, self._states)
            for outcome in tagged.outcomes:
                if isinstance(outcome, Rejected):
                    raise outcome
                units += outcome
            self._remember(tagged.states)
        return units

    def tag_each(self, events: Sequence[Event]) -> list[list[Unit] | Rejected]:
        """For each event, its units or the reason why it has none. A duplicate has an empty list."""
        with self._lock:
            tagged = self._pipeline.tag(events, self._states)
            self._remember(tagged.states)
        return tagged.outcomes

    def _remember(self, states: Mapping[str, ThreadState | None]) -> None:
        for thread_id, state in states.items():
            if state is None:
                self._states.pop(thread_id, None)
            else:
                self._states[thread_id] = state
