"""The worker, as a small state machine.

    connecting -> joining -> restoring -> running
                          -> standby, if the group has no partitions to spare

When the group takes its partitions back, it is joining again. Any trouble with a broker sends it back to connecting,
and it carries on from what is committed.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from threading import Event

from dfutag.intake.decoders import Decoder, parse_record
from dfutag.models import Models
from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.settings import Settings
from dfutag.stream.assignment import Assignment
from dfutag.stream.clients.choice import client_for, connect
from dfutag.stream.clients.protocols import MAX_POLL_INTERVAL, BrokerTrouble, Client, Ownership
from dfutag.stream.faults import Faults
from dfutag.stream.observe.health import Health, Phase
from dfutag.stream.observe.metrics import Metrics
from dfutag.stream.pace import Pace
from dfutag.stream.processor import Processor
from dfutag.stream.session import Session, open_session
from dfutag.stream.stages import Stages
from dfutag.stream.store import Store

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.1
_LONGEST_PAUSE = 2.0
_KNOWN_GOOD = (
    b"From: ana@example.com\n\n" + b"Hello. " * 300,
    b'{"type": "turn", "thread_id": "self-test", "text": "Hello."}',
)


def _self_test(pipeline: Pipeline) -> None:
    pipeline.tag(map(parse_record, _KNOWN_GOOD), {})


def _warmed_up(pipeline: Pipeline) -> Pipeline:
    """Tables and libraries load on first use, which must not be while a real event waits."""
    _self_test(pipeline)
    return pipeline


class Worker:
    def __init__(
        self,
        settings: Settings,
        client: Client | None = None,
        decoders: Mapping[str, Decoder] | None = None,
        pipeline: Pipeline | None = None,
    ) -> None:
        """`decoders`, by topic, take the place of the usual ones."""
        self._settings, self._decoders = settings, decoders or {}
        self._client = client or client_for(settings)
        self._pipeline = pipeline or _warmed_up(Pipeline(Models(settings)))
        self._faults = Faults(settings.internal_error_limit, lambda: _self_test(self._pipeline))
        self._pace = Pace(settings.broker_timeout)
        self._stores: Mapping[int, Store] = {}
        # Each phase has one more of these than the one before.
        self._session: Session | None = None
        self._ownership: Ownership | None = None
        self._assignment: Assignment | None = None
        self._processor: Processor | None = None
        self._of_session, self._of_assignment = ExitStack(), ExitStack()
        self._has_connected, self._joining_since = False, 0.0
        self.health = Health(settings.stall_timeout)
        self.metrics = Metrics(self._pipeline.models, self.health, self._live_threads, lambda: self._pace.most_bytes)

    def run(self, stopping: Event, on_connected: Callable[[], object] = lambda: None) -> None:
        """Work until `stopping` is set. Raises if Kafka cannot be reached at the start, or if retrying cannot help."""
        pause = 0.0
        with closing(self):
            self.step()
            on_connected()
            while not stopping.is_set():
                self.step()
                if self.health.phase is Phase.CONNECTING:
                    stopping.wait(pause := min(2 * pause + 0.1, _LONGEST_PAUSE))
                elif self.health.is_ready:
                    pause = 0.0

    def step(self) -> None:
        """A short piece of work, after which nothing is in flight."""
        try:
            self.health.beat(self._advance())
        except BrokerTrouble as trouble:
            if not self._has_connected:
                raise
            log.warning("Reconnecting", extra={"cause": str(trouble), "phase": self.health.phase})
            self.metrics.reconnects.inc()
            self.health.set_back()
            self._disconnect()

    def close(self) -> None:
        self.health.beat(Phase.STOPPED)
        self._disconnect()

    def _advance(self) -> Phase:
        """Do what the present phase calls for, and return the next."""
        if (session := self._session) is None:
            return self._connect()
        session.member.poll(0 if self._assignment else _WAIT_SECONDS)
        if self._ownership is None:
            return self._join(session)
        if session.member.ownership is not self._ownership:
            return self._release()
        if self._assignment is None:
            return Phase.STANDBY
        if self._processor is None:
            return self._restore(self._assignment)
        self._processor.step()
        return Phase.RUNNING

    def _connect(self) -> Phase:
        admin = self._of_session.enter_context(closing(connect(self._client, self._settings)))
        # The address and the credentials are right, so from here on trouble is Kafka's, and passes.
        self._has_connected = True
        self._session = self._of_session.enter_context(open_session(self._settings, self._client, admin))
        self._joining_since = time.monotonic()
        return Phase.JOINING

    def _join(self, session: Session) -> Phase:
        if (ownership := session.member.ownership) is None:
            if time.monotonic() - self._joining_since > MAX_POLL_INTERVAL + 2 * self._settings.session_timeout:
                raise BrokerTrouble("The group has not assigned any partitions.")
            return Phase.JOINING
        self._ownership = ownership
        self.metrics.rebalances.inc()
        if not ownership.partitions:
            self._stores = {}
            self.health.progressed()
            return Phase.STANDBY
        self._assignment = Assignment(session, ownership, self._stores, self._pace.timeout, self._of_assignment)
        self._stores = self._assignment.restore.stores
        return Phase.RESTORING

    def _restore(self, assignment: Assignment) -> Phase:
        if not assignment.restore.step():
            return Phase.RESTORING
        topics, group = assignment.session.topics, self._settings.group_id
        stages = Stages(self._pipeline, self._decoders, self._faults, self._pace, topics, self._stores, group)
        self._processor = Processor(assignment, stages, self._pace, self.metrics, self.health)
        return Phase.RUNNING

    def _release(self) -> Phase:
        self._ownership = self._assignment = self._processor = None
        self._of_assignment.close()
        self.metrics.set_lag({})
        self._joining_since = time.monotonic()
        return Phase.JOINING

    def _disconnect(self) -> None:
        self._release()
        self._session = None
        self._of_session.close()

    def _live_threads(self) -> int:
        return sum(store.live_threads for store in self._stores.values())
