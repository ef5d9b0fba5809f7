"""The shipped rules, in a real Prometheus that scrapes the daemon's own /metrics."""

import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
import yaml

from conformance.lab.tools import conda_programs
from reconciler.daemon.status_cache import StatusCache
from reconciler.daemon.web import serve
from reconciler.findings import Origin, error
from reconciler.git.secrets import Secrets
from reconciler.slurm.node import Node
from reconciler.state.health import DirectoryHealth, Health
from reconciler.state.status import Gate, State, Status
from tests.support.servers import free_port
from tests.support.waiting import eventually

RULES = Path(__file__).parents[2] / "docs/alerts.yaml"
RUNBOOK = RULES.parent / "how-to/runbook.md"


def health(*states, database="up"):
    return Health.of([Node({"NodeName": f"n{n}", "State": each}) for n, each in enumerate(states)], database)


def with_directory(**fields):
    return replace(health("IDLE"), directory=DirectoryHealth(**fields))


def lost(what):
    return {
        "state": State.DEGRADED,
        "findings": (error(f"{what}-lost", Origin("cluster.yaml"), "Gone.", ""),),
    }


# What differs from a cluster that is well, and the alerts that it raises.
CASES = {
    "all is well": ({}, set()),
    "one node is drained": ({"health": health("ALLOCATED", "IDLE+DRAIN")}, set()),
    "it has no nodes and no database": ({"health": health(database="none")}, set()),
    "it is suspended": ({"state": State.SUSPENDED}, set()),
    "a commit soaks": ({"state": State.WAITING, "gate": Gate(reason="a", waiting=("1",))}, set()),
    "it has failed upstream": (
        {"state": State.WAITING, "gate": Gate(reason="a", waiting=("1",), is_blocked=True)},
        {"SlurmRolloutIsBlocked"},
    ),
    "a commit is held": ({"state": State.HELD}, {"SlurmDesiredIsNotLive"}),
    **{
        f"lost {what}": (lost(what), {"SlurmClusterHasLostData", "SlurmDesiredIsNotLive"})
        for what in ("state", "keys", "database")
    },
    "slurmctld is down": ({"health": Health.of(None, "unknown")}, {"SlurmControllerIsDown"}),
    "the database is down": ({"health": health("IDLE", database="down")}, {"SlurmDatabaseIsDown"}),
    "a node hangs": ({"health": health("IDLE", "MIXED+NOT_RESPONDING")}, {"SlurmNodesAreUnwell"}),
    "every node is drained": ({"health": health("IDLE+DRAIN")}, {"SlurmHasNoNodeInService"}),
    "every node sleeps": ({"health": health("IDLE+CLOUD+POWERED_DOWN")}, set()),
    "the directory is read": ({"health": with_directory(is_current=True)}, set()),
    "the directory is away": (
        {"health": with_directory(read_at="2020-01-01T00:00:00+00:00")},
        {"SlurmDirectoryIsStale"},
    ),
    "the repository is away": ({"problem": "No route."}, {"SlurmcdCannotFollowItsBranch"}),
    "no replica leads": ({"leading": False}, {"SlurmcdHasNoLeader"}),
}


@pytest.fixture(scope="module")
def scene(tools, tmp_path_factory):
    """`tools` skips where nothing can be fetched."""
    program = conda_programs("prometheus", ["prometheus=2.34"]) / "prometheus"
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    status_cache, daemon = (
        StatusCache("fleet.git#main"),
        SimpleNamespace(hint=None, faults=list, obstacles=list),
    )

    def ask(path, **query):
        try:
            return requests.get(f"http://{address}/api/v1/{path}", query).json()["data"]
        except requests.RequestException:
            return None

    with serve(("127.0.0.1", 0), Secrets(), status_cache, daemon) as url:
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [
                {"job_name": "slurmcd", "static_configs": [{"targets": [url.removeprefix("http://")]}]}
            ],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        with subprocess.Popen([program, f"--web.listen-address={address}"], cwd=folder) as server:
            try:
                eventually(lambda: ask("rules"), 60)
                yield SimpleNamespace(status_cache=status_cache, ask=ask)
            finally:
                server.terminate()


def show(status_cache, name, *, leading=True, problem=None, **differences):
    status_cache.reset(leading=leading)
    status_cache.set_problem("source", problem)
    fields = {"state": State.LIVE, "health": health("IDLE", "MIXED")} | differences
    status_cache.record(name, 0, Status(name=name, namespace="a", desired_revision="1", **fields))


@pytest.mark.parametrize("case", CASES)
def test_just_the_right_alerts_are_raised(scene, case):
    differences, expected = CASES[case]
    show(scene.status_cache, case, **differences)
    eventually(lambda: scene.ask("query", query=f'slurmcd_cluster_live{{name="{case}"}}')["result"], 60)
    # A round may have been under way at that scrape, and the next may bear a time from before it.
    rounds = set()
    eventually(lambda: rounds.add(scene.ask("rules")["groups"][0]["lastEvaluation"]) or len(rounds) > 3, 60)
    assert {each["labels"]["alertname"] for each in scene.ask("alerts")["alerts"]} == expected


def test_every_alert_has_a_case_and_a_place_in_the_runbook():
    [group] = yaml.safe_load(RULES.read_text())["groups"]
    alerts, runbook = {each["alert"] for each in group["rules"]}, RUNBOOK.read_text()
    assert alerts == {name for _, expected in CASES.values() for name in expected}
    assert [name for name in [*alerts, *State] if f"`{name}`" not in runbook] == []
