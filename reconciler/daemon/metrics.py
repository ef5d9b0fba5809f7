"""The status cache as Prometheus metrics, made at each scrape so that a removed cluster leaves none."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from reconciler.daemon.status_cache import StatusCache
from reconciler.state.status import State


def registry_of(status_cache: StatusCache) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Collector(status_cache))
    ProcessCollector(registry=registry)
    return registry


class _Collector(Collector):
    def __init__(self, status_cache: StatusCache) -> None:
        self._status_cache = status_cache

    def collect(self) -> Iterator[Metric]:
        yield from self._fleet()
        yield from self._health()
        yield from self._directories()
        for what, plural in [("pass", "passes"), ("fetch", "fetches"), ("webhook", "webhooks")]:
            counts, seconds = self._status_cache.totals(what)
            total = CounterMetricFamily(f"slurmcd_{plural}", f"How many {plural}.", labels=["result"])
            for result, count in counts.items():
                total.add_metric([result], count)
            yield total
            if what != "webhook":
                yield CounterMetricFamily(f"slurmcd_{what}_seconds", f"Time spent in {plural}.", seconds)

    def _fleet(self) -> Iterator[Metric]:
        fleet = self._status_cache.overview()
        yield GaugeMetricFamily("slurmcd_leader", "1 on the replica that runs passes.", fleet.leading)
        following, watching = (self._status_cache.problem(topic) is None for topic in ("source", "watch"))
        yield GaugeMetricFamily("slurmcd_source_up", "0 if the branch's head can't be followed.", following)
        yield GaugeMetricFamily("slurmcd_watches_up", "0 if any Kubernetes watch is failing.", watching)
        live = GaugeMetricFamily(
            "slurmcd_cluster_live", "1 if the desired revision is live.", labels=["name"]
        )
        state = GaugeMetricFamily("slurmcd_cluster_state", "1 for its state.", labels=["name", "state"])
        drifted = GaugeMetricFamily(
            "slurmcd_cluster_drifted", "1 if a change made by hand has been left.", labels=["name"]
        )
        blocked = GaugeMetricFamily(
            "slurmcd_cluster_blocked", "1 if it waits for a change that has failed upstream.", labels=["name"]
        )
        steps = GaugeMetricFamily(
            "slurmcd_cluster_step_seconds", "Time in each step of its last change.", labels=["name", "step"]
        )
        for status in fleet.clusters:
            live.add_metric([status.name], status.state is State.LIVE)
            drifted.add_metric([status.name], status.has_drifted)
            blocked.add_metric([status.name], bool(status.gate and status.gate.is_blocked))
            for each in State:
                state.add_metric([status.name, each.value], status.state is each)
            for step, seconds in status.steps.items():
                steps.add_metric([status.name, step], seconds)
        yield from (live, state, drifted, blocked, steps)

    def _health(self) -> Iterator[Metric]:
        controller = GaugeMetricFamily(
            "slurmcd_cluster_controller_up", "1 if slurmctld answers.", labels=["name"]
        )
        database = GaugeMetricFamily(
            "slurmcd_cluster_database_up", "1 if slurmdbd answers from its database.", labels=["name"]
        )
        nodes = GaugeMetricFamily(
            "slurmcd_cluster_nodes", "Its nodes in each state.", labels=["name", "state"]
        )
        lost = GaugeMetricFamily("slurmcd_cluster_lost", "1 if that has been lost.", labels=["name", "what"])
        for status in self._status_cache.overview().clusters:
            for what in ("state", "keys", "database"):
                lost.add_metric(
                    [status.name, what], any(each.id == f"{what}-lost" for each in status.findings)
                )
            if health := status.health:
                controller.add_metric([status.name], health.controller == "up")
                if health.database in ("up", "down"):
                    database.add_metric([status.name], health.database == "up")
                for state, count in health.nodes.items():
                    nodes.add_metric([status.name, state], count)
        yield from (controller, database, nodes, lost)

    def _directories(self) -> Iterator[Metric]:
        age = GaugeMetricFamily(
            "slurmcd_cluster_directory_age_seconds", "0 if the last fetch gave its users.", labels=["name"]
        )
        users = GaugeMetricFamily(
            "slurmcd_cluster_directory_users", "Its directory's users.", labels=["name"]
        )
        for status in self._status_cache.overview().clusters:
            if status.health and (directory := status.health.directory):
                age.add_metric([status.name], directory.age)
                users.add_metric([status.name], directory.users)
        yield from (age, users)
