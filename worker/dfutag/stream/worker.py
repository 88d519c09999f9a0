"""The worker's outer loop. Any trouble with a broker ends the session; a new one starts from what is committed."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from threading import Event

from dfutag.models import Models
from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.events import Email, Turn
from dfutag.schemas.settings import Settings
from dfutag.stream.assignment import Assignment, Session
from dfutag.stream.clients.protocols import MAX_POLL_INTERVAL, BrokerTrouble, Client, client_for
from dfutag.stream.observe.health import Health
from dfutag.stream.observe.metrics import Metrics
from dfutag.stream.store import Store
from dfutag.stream.topics import connect, open_topics

log = logging.getLogger(__name__)

_JOIN_POLL_SECONDS = 0.1
_LONGEST_PAUSE = 2.0


class Worker:
    def __init__(self, settings: Settings, client: Client | None = None) -> None:
        self._settings = settings
        self._client = client or client_for(settings)
        self._pipeline = Pipeline(Models(settings))
        # Tables and libraries load on first use, which must not be while a real event waits.
        self._pipeline.tag([Email(text="Hello. " * 300), Turn(thread_id="warm-up", text="Hello.")], {})
        self._stores: dict[int, Store] = {}
        self.health = Health(settings.stall_timeout)
        self.metrics = Metrics(self._pipeline.models, self._stores, self.health)

    def run(self, stopping: Event, on_connected: Callable[[], object] = lambda: None) -> None:
        """Work until `stopping` is set. Raises if Kafka cannot be reached at the start, or if retrying cannot help."""
        pause, has_connected = 0.0, False
        while not stopping.is_set():
            try:
                with closing(self._steps()) as steps:
                    for ready in steps:
                        if not has_connected:
                            has_connected = True
                            on_connected()
                        self.health.beat(ready)
                        pause = 0.0 if ready else pause
                        if stopping.is_set():
                            break
            except BrokerTrouble as trouble:
                if not has_connected:
                    raise
                log.warning("Reconnecting", extra={"cause": str(trouble)})
                self.metrics.reconnects.inc()
                self.health.beat(ready=False)
                pause = min(2 * pause + 0.1, _LONGEST_PAUSE)
                stopping.wait(pause)
            finally:
                self.metrics.set_lag({})

    def _steps(self) -> Generator[bool, None, None]:
        """One session. Between any two steps nothing is in flight, so the worker can stop there."""
        settings, client = self._settings, self._client
        with closing(connect(client, settings)) as admin:
            topics = open_topics(admin, settings)
            yield False
            with closing(client.consumer(settings.group_id)) as consumer:
                consumer.join([topics.inbox.name, topics.events.name])
                session = Session(settings, client, admin, consumer, topics, self._pipeline, self._stores, self.metrics)
                while True:
                    deadline = time.monotonic() + MAX_POLL_INTERVAL + 2 * settings.session_timeout
                    while consumer.ownership is None:
                        if time.monotonic() > deadline:
                            raise BrokerTrouble("The group has not assigned any partitions.")
                        yield False
                        consumer.poll(_JOIN_POLL_SECONDS, 1)
                    self.metrics.rebalances.inc()
                    yield from Assignment(session, consumer.ownership).steps()
                    self.metrics.set_lag({})
