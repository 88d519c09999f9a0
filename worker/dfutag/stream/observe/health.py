"""/metrics, /healthz and /readyz."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from socket import AF_INET, AF_INET6
from threading import Thread

from prometheus_client import CollectorRegistry, MetricsHandler

from dfutag.schemas.errors import DfutagError


class Phase(StrEnum):
    CONNECTING = "connecting"
    JOINING = "joining"
    RESTORING = "restoring"
    RUNNING = "running"
    STANDBY = "standby"
    STOPPED = "stopped"


class Health:
    def __init__(self, stall_timeout: float) -> None:
        self._stall_timeout = stall_timeout
        self.beat(Phase.CONNECTING)
        self.progressed()

    def beat(self, phase: Phase) -> None:
        self._beat_at, self.phase = time.monotonic(), phase

    def progressed(self) -> None:
        """The worker has committed records, or has none to commit."""
        self._first_setback: float | None = None
        self._is_going_in_circles = False

    def set_back(self) -> None:
        """Trouble has ended a session. If Kafka could not even be reached, a restart would not bring it back."""
        if self.phase is Phase.CONNECTING:
            self.progressed()
        elif self._first_setback is None:
            self._first_setback = time.monotonic()
        else:
            self._is_going_in_circles = time.monotonic() - self._first_setback >= self._stall_timeout
        self.beat(Phase.CONNECTING)

    @property
    def is_alive(self) -> bool:
        """Whether the loop advances, and has not for long failed at the same work with Kafka in reach."""
        return time.monotonic() - self._beat_at < self._stall_timeout and not self._is_going_in_circles

    @property
    def is_ready(self) -> bool:
        """Whether the worker is in its group with its state restored."""
        return self.phase in (Phase.RUNNING, Phase.STANDBY) and self.is_alive


@contextmanager
def serve_http(host: str, port: int, health: Health, metrics: CollectorRegistry) -> Iterator[int]:
    """Yields the port."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
                return
            well = {"/healthz": health.is_alive, "/readyz": health.is_ready}.get(path)
            status = HTTPStatus.NOT_FOUND if well is None else HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{health.phase if path == '/readyz' else status.phrase}\n".encode())

    class Server(ThreadingHTTPServer):
        address_family = AF_INET6 if ":" in host else AF_INET

        def handle_error(self, *_: object) -> None:
            """A scraper that hangs up early is not worth a traceback."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise DfutagError(f"Cannot serve HTTP on {host}:{port}: {error.strerror}. Try another --http-port.") from None
    with server:
        Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
