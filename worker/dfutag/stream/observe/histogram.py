"""A Prometheus histogram that takes many equal observations at once; the client's own costs too much for each unit."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector


class BulkHistogram(Collector):
    def __init__(
        self, name: str, about: str, labels: Sequence[str], bounds: Sequence[float], registry: CollectorRegistry
    ) -> None:
        self._name, self._about, self._labels, self._bounds = name, about, labels, bounds
        self._series: dict[tuple[str, ...], list[float]] = {}  # a count for each bucket, and then the sum
        registry.register(self)

    def observe(self, labels: tuple[str, ...], value: float, times: int) -> None:
        series = self._series.get(labels) or self._series.setdefault(labels, [0.0] * (len(self._bounds) + 2))
        series[bisect_left(self._bounds, value)] += times
        series[-1] += value * times

    def collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(self._name, self._about, labels=self._labels)
        edges = [*(str(float(bound)) for bound in self._bounds), "+Inf"]
        for labels, (*counts, total) in list(self._series.items()):
            family.add_metric(labels, list(zip(edges, accumulate(counts), strict=True)), total)
        return [family]
