"""Has kafka-python send and receive with fewer copies. This reaches into the client, which is pinned.

To encode a large request it takes five times its size, and keeps two of them for good. And it gathers all that a socket
has to give, then joins it, before any is parsed.
"""

import ssl
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.protocol.schemas.fields.codecs import encode_buffer

_STEP_BYTES = 64 * 2**10  # more than a TLS record, so that a read leaves no decrypted bytes behind


class _Buffer(encode_buffer.EncodeBuffer):  # type: ignore[misc]
    buf: bytearray

    def ensure(self, needed: int) -> None:
        if (missing := self.pos + needed - len(self.buf)) > 0:
            self.buf += bytes(missing + _STEP_BYTES)

    def result(self) -> bytearray:
        if self.pos < _STEP_BYTES:
            return self.buf[: self.pos]
        request, self.buf = self.buf, bytearray(_STEP_BYTES)
        del request[self.pos :]
        return request


def _receive_some(transport: Any) -> tuple[bytes, Exception | None]:
    try:
        received = transport._sock.recv(_STEP_BYTES)
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"", None
    except Exception as error:
        return b"", KafkaConnectionError(error)
    return received, None if received else KafkaConnectionError("socket disconnected")


def use_lean_buffers() -> None:
    """For every client in the process. What they send and receive stays the same."""
    encode_buffer.EncodeBuffer = _Buffer
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive_some
