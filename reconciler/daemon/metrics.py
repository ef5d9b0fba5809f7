"""The board, as Prometheus metrics. They are made at each scrape, so a removed cluster leaves none behind."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from reconciler.daemon.board import Board
from reconciler.sync.status import State


def registry_of(board: Board) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_BoardCollector(board))
    ProcessCollector(registry=registry)
    return registry


class _BoardCollector(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        yield from self._fleet()
        for what, plural in [("pass", "passes"), ("fetch", "fetches"), ("webhook", "webhooks")]:
            counts, seconds = self._board.totals(what)
            total = CounterMetricFamily(f"slurmcd_{plural}", f"How many {plural}.", labels=["result"])
            for result, count in counts.items():
                total.add_metric([result], count)
            yield total
            if what != "webhook":
                yield CounterMetricFamily(f"slurmcd_{what}_seconds", f"Time spent in {plural}.", seconds)

    def _fleet(self) -> Iterator[Metric]:
        fleet = self._board.snapshot()
        yield GaugeMetricFamily("slurmcd_leader", "1 on the replica that runs passes.", fleet.leading)
        following, watching = (self._board.problem(topic) is None for topic in ("source", "watch"))
        yield GaugeMetricFamily("slurmcd_source_up", "0 if the branch's tip can't be followed.", following)
        yield GaugeMetricFamily("slurmcd_watches_up", "0 if any Kubernetes watch is failing.", watching)
        live = GaugeMetricFamily(
            "slurmcd_cluster_live", "1 if the desired revision is live.", labels=["name"]
        )
        state = GaugeMetricFamily("slurmcd_cluster_state", "1 for its state.", labels=["name", "state"])
        drifted = GaugeMetricFamily(
            "slurmcd_cluster_drifted", "1 if a change made by hand has been left.", labels=["name"]
        )
        steps = GaugeMetricFamily(
            "slurmcd_cluster_step_seconds", "Time in each step of its last change.", labels=["name", "step"]
        )
        for status in fleet.clusters:
            live.add_metric([status.name], status.state is State.LIVE)
            drifted.add_metric([status.name], status.has_drifted)
            for each in State:
                state.add_metric([status.name, each.value], status.state is each)
            for step, seconds in status.steps.items():
                steps.add_metric([status.name, step], seconds)
        yield from (live, state, drifted, steps)
