"""Prometheus metrics. The library is loaded only when they are asked for, so counting here is plain."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

calls: Counter[tuple[str, str]] = Counter()
"""By method and status."""
seconds: defaultdict[str, float] = defaultdict(float)
"""The time spent, by method."""
totals: Counter[str] = Counter()
"""The batches, events and refused runs of all recording."""
streams: Counter[str] = Counter()
"""The open streams, by method."""


def exposition() -> str:
    from prometheus_client import REGISTRY, CollectorRegistry, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    class Collector:
        def collect(self) -> Iterator[Any]:
            made = CounterMetricFamily("incumbent_calls", "Calls that have ended.", labels=["method", "status"])
            spent = CounterMetricFamily("incumbent_call_seconds", "Time spent in calls.", labels=["method"])
            for labels, number in list(calls.items()):
                made.add_metric(labels, number)
            for method, time in list(seconds.items()):
                spent.add_metric([method], time)
            yield made
            yield spent
            yield GaugeMetricFamily("incumbent_recording_streams", "Open streams.", streams["Record"])
            for name in ("batches", "events", "refused_runs"):
                yield CounterMetricFamily(f"incumbent_{name}", f"Recorded: {name.replace('_', ' ')}.", totals[name])
            yield from REGISTRY.collect()  # The process's memory, CPU time and open files.

    registry = CollectorRegistry()
    registry.register(Collector())
    return generate_latest(registry).decode()
