"""Positions: how far a group has read. They share the changelog with thread state, and so its transactions."""

from typing import Literal

import msgspec

from dfutag.schemas.errors import DfutagError

POSITION_PREFIX = b"\xff"
"""Begins a position's key. A thread's key is UTF-8, which never has this byte."""


class Position(msgspec.Struct, frozen=True):
    """The next offset that the worker, or a replay of dead letters, is to read in one partition."""

    version: Literal[1]
    group: str
    reader: str
    topic: str
    topic_id: str  # a topic that is deleted and created again has another, and counts its offsets afresh
    partition: int
    offset: int


def position_key(reader: str, topic: str, partition: int) -> bytes:
    return POSITION_PREFIX + f"{reader} {topic} {partition}".encode()


encode_position = msgspec.json.Encoder().encode


def decode_position(stored: bytes) -> Position:
    try:
        return msgspec.json.decode(stored, type=Position)
    except msgspec.DecodeError as error:
        raise DfutagError(f"not a position in format 1 ({error})") from None
