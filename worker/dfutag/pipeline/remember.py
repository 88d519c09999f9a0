"""Remember: the state in which a tagged message leaves its thread."""

from collections.abc import Mapping

from dfutag.pipeline.admit import Message
from dfutag.pipeline.link import Links, resolve
from dfutag.schemas.state import NEW_THREAD, History, ThreadState


def remember(message: Message, links: Links, histories: Mapping[int, History]) -> ThreadState:
    event = message.cut.event
    if event.end_of_thread:
        return NEW_THREAD
    return ThreadState(
        version=1,
        type=event.type,
        message_count=message.position + 1,
        fingerprints=message.fingerprints,
        turn=resolve(links.turn, histories),
        emails=tuple([(email, resolve(link, histories)) for email, link in links.emails]) if links.emails else (),
    )
