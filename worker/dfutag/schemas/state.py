"""Thread state: what the pipeline remembers between the messages of a thread. Its size is bounded."""

from typing import Literal

import msgspec

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import EventType

WINDOW = 32
ENDED_THREADS = 100_000  # the most that are remembered, so that what ended them is known if it comes again
FINGERPRINT_BYTES = 8


class History(msgspec.Struct, frozen=True, gc=False):
    """What a message leaves for the next."""

    context: bytes  # its last units, as `tagging.batch` packs them
    last_act: str


class ThreadState(msgspec.Struct, frozen=True, gc=False):
    """A thread after its latest message. Acts are stored by name or by a hash of it, so any model can take it up."""

    version: Literal[1]
    type: EventType  # of the latest message; decides when the thread expires
    message_count: int  # 0 once the thread has ended, when only its fingerprints are kept
    fingerprints: bytes  # of the last WINDOW messages, end to end
    turn: History | None  # after the latest turn
    emails: tuple[tuple[int, History | None], ...]  # after each of the last WINDOW emails, with a hash of its id


_decode = msgspec.json.Decoder(ThreadState).decode
encode_state = msgspec.json.Encoder().encode


def decode_state(stored: bytes) -> ThreadState:
    try:
        return _decode(stored)
    except msgspec.DecodeError as error:
        raise DfutagError(f"not thread state in format 1 ({error})") from None
