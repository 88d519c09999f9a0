"""Link: which earlier message each one follows. A turn follows the last turn, and an email the one that it answers."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from dfutag.mail.threads import canonical_id, parent_of
from dfutag.pipeline.admit import Message
from dfutag.schemas.events import Email
from dfutag.schemas.state import WINDOW, History, ThreadState
from dfutag.text.symbols import symbol

Link = History | int | None
"""An earlier message: the history that it left, or its number if it is among those being tagged, or nothing."""

EmailLinks = tuple[tuple[int, Link], ...]
"""A thread's latest emails, each under a hash of its id."""


class Links(Struct, frozen=True, gc=False):
    """What a message follows, and what the next turn or email of its thread could follow."""

    follows: Link
    turn: Link
    emails: EmailLinks


_NO_LINKS = Links(None, None, ())


def link(messages: Iterable[Message], states: Mapping[str, ThreadState]) -> list[Links]:
    linked: list[Links] = []
    latest = {thread_id: Links(None, state.turn, state.emails) for thread_id, state in states.items()}
    for number, message in enumerate(messages):
        cut, event = message.cut, message.cut.event
        before = latest.get(cut.thread_id, _NO_LINKS)
        follows = before.turn if event.type == "turn" else _answered(event, before.emails)
        # A message with no units leaves the history as it found it.
        leaves = number if cut.texts else follows
        if event.type == "turn":
            links = Links(follows, leaves, before.emails)
        else:
            own = symbol(canonical_id(event.message_id) or ""), leaves
            links = Links(follows, before.turn, (*before.emails[1 - WINDOW :], own))
        linked.append(links)
        latest[cut.thread_id] = _NO_LINKS if event.end_of_thread else links
    return linked


def _answered(email: Email, emails: EmailLinks) -> Link:
    """The message that an email answers if that is remembered, else the latest."""
    latest = emails[-1][1] if emails else None
    parent = parent_of(email)
    return dict(emails).get(symbol(parent), latest) if parent else latest


def resolve(link: Link, histories: Mapping[int, History]) -> History | None:
    """The history that a link stands for, given those that the tagged messages left."""
    return histories[link] if isinstance(link, int) else link
