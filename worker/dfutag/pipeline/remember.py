"""Remember: the state in which a tagged message leaves its thread."""

from collections.abc import Mapping

from dfutag.pipeline.admit import Message
from dfutag.pipeline.link import Links, resolve
from dfutag.schemas.state import History, ThreadState


def remember(message: Message, links: Links, histories: Mapping[int, History]) -> ThreadState:
    event = message.cut.event
    if event.end_of_thread:
        return ThreadState(1, event.type, message_count=0, fingerprints=message.fingerprints, turn=None, emails=())
    return ThreadState(
        version=1,
        type=event.type,
        message_count=message.position + 1,
        fingerprints=message.fingerprints,
        turn=resolve(links.turn, histories),
        emails=tuple([(email, resolve(link, histories)) for email, link in links.emails]) if links.emails else (),
    )
