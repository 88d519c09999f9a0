"""Every metric. Work is counted only once its commit is confirmed, and no label holds text or an id."""

import collections
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

from dfutag.schemas.errors import Reason
from dfutag.schemas.events import EventType
from dfutag.schemas.units import NO_ACT, Unit
from dfutag.stream.clients.protocols import Offsets, Record
from dfutag.stream.observe.health import Health
from dfutag.stream.observe.histogram import BulkHistogram
from dfutag.tagging.tagger import Tagger

_SECONDS = (0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)
_TENTHS = tuple(tenth / 10 for tenth in range(1, 11))
_OTHER_ACT = "other"  # a given act that the model lacks is the sender's text


Route = Literal["inbox", "misplaced"]
"""Why a record had to be routed."""


@dataclass
class Tally:
    """What a transaction will add to the metrics, if it is committed."""

    records: list[Record] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
    duplicates: int = 0
    routed: collections.Counter[Route] = field(default_factory=collections.Counter)
    rejects: list[tuple[Record, Reason]] = field(default_factory=list)


class Metrics:
    def __init__(
        self,
        models: Mapping[EventType, Tagger],
        health: Health,
        live_threads: Callable[[], int],
        batch_limit: Callable[[], int],
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"dfutag_{name}", about, labels, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"dfutag_{name}", about, labels, registry=registry)

        # Throughput.
        self._events = counter("events", "Events tagged.", "type")
        self._duplicates = counter("duplicates", "Events skipped as duplicates.")
        self._routed = counter("routed", "Records sent on to the routed topic under their thread's key.", "source")
        self._dead_letters = counter("dead_letters", "Records rejected.", "reason")
        # Predictions.
        self._units = counter("units", "Units published.", "model", "act")
        self._decisions = counter("decisions", "Units, by how their act was chosen.", "model", "decided_by")
        self._overt_power = counter("overt_power", "Units that display power overtly.", "model")
        self._confidence = BulkHistogram("dfutag_confidence", "Of predicted acts.", ("model", "act"), _TENTHS, registry)
        model_info = gauge("model_info", "The models in use.", "type", "model", "learner")
        # Time.
        self._batch_seconds = Histogram(
            "dfutag_batch_seconds", "To process and commit one batch.", buckets=_SECONDS, registry=registry
        )
        self._latency = BulkHistogram(
            "dfutag_latency_seconds", "From a record's Kafka timestamp to its commit.", ("topic",), _SECONDS, registry
        )
        self._lag = gauge("consumer_lag", "Offsets not yet read.", "topic", "partition")
        gauge("batch_limit_bytes", "The most that a transaction may write for now.").set_function(batch_limit)
        # State.
        threads = gauge("threads", "Threads that have not ended, and whose state this worker holds.")
        self.expired_threads = counter("expired_threads", "Threads freed by age.")
        self.expired_input = counter("expired_input", "Input offsets that retention deleted before they were read.")
        # Health.
        self.transactions = counter("transactions", "Failed means aborted, or of unknown outcome.", "outcome")
        self.rebalances = counter("rebalances", "Assignments received.")
        self.reconnects = counter("reconnects", "Sessions ended by trouble with a broker.")
        ready = gauge("ready", "1 when in the group with state restored.")

        threads.set_function(live_threads)
        ready.set_function(lambda: health.is_ready)
        self._acts: dict[str, set[str]] = {}
        # A series that starts at zero lets rate() see its first increase.
        for event_type in ("email", "turn"):
            bundle, version = models[event_type].bundle, models[event_type].version
            model_info.labels(event_type, version, bundle.manifest.learner).set(1)
            self._events.labels(event_type)
            self._overt_power.labels(version)
            self._acts[version] = {*bundle.manifest.acts, NO_ACT}
            for act in self._acts[version]:
                self._units.labels(version, act)
        for family, values in (
            (self._dead_letters, tuple(Reason)),
            (self._routed, get_args(Route)),
            (self.transactions, ("committed", "failed")),
        ):
            for value in values:
                family.labels(value)

    def count(self, tally: Tally, seconds: float) -> None:
        self._batch_seconds.observe(seconds)
        now = time.time()
        for (topic, timestamp), times in collections.Counter(
            map(attrgetter("topic", "timestamp"), tally.records)
        ).items():
            self._latency.observe((topic,), max(now - timestamp / 1000, 0), times)
        self._duplicates.inc(tally.duplicates)
        for event_type, times in collections.Counter([u.type for u in tally.units if not u.unit_index]).items():
            self._events.labels(event_type).inc(times)
        for source, times in tally.routed.items():
            self._routed.labels(source).inc(times)
        for _, reason in tally.rejects:
            self._dead_letters.labels(reason).inc()

        confidences = collections.defaultdict(list)
        for unit in tally.units:
            confidences[unit.model, unit.act, unit.decided_by, unit.overt_power].append(unit.confidence)
        for (model, act, decided_by, overt_power), values in confidences.items():
            self._units.labels(model, act if act in self._acts[model] else _OTHER_ACT).inc(len(values))
            self._decisions.labels(model, decided_by).inc(len(values))
            if overt_power:
                self._overt_power.labels(model).inc(len(values))
            if decided_by not in ("given", "empty"):
                for value, times in collections.Counter(values).items():
                    self._confidence.observe((model, act), value, times)

    def set_lag(self, lags: Offsets) -> None:
        if not lags:
            self._lag.clear()
        for (topic, partition), lag in lags.items():
            self._lag.labels(topic, partition).set(lag)
