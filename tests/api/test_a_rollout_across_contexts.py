"""Staging and production on two API servers."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from conformance.lab.apiserver import ApiServer
from reconciler.cli.main import app
from reconciler.state.branch import read_branch
from reconciler.state.status import State
from tests.support.fleet import (
    Branch,
    config_map,
    plain_cluster,
    record_writes,
    use_plain_objects,
    without_slurm,
)


@pytest.fixture
def other(apiserver, tools, tmp_path, monkeypatch):
    """It is the context `other`."""
    server = ApiServer(tools, tmp_path)
    server.start()
    ours, theirs = (yaml.safe_load(each.kubeconfig.read_text()) for each in (apiserver, server))
    theirs["contexts"][0]["context"] = {"cluster": "other", "user": "other"}
    for part in ("clusters", "users", "contexts"):
        ours[part].append({**theirs[part][0], "name": "other"})
    (tmp_path / "both").write_text(yaml.safe_dump(ours))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "both"))
    use_plain_objects(monkeypatch)
    yield server
    server.stop()


def fleet(name, value, after=""):
    return {
        "base/cluster.yaml": f"after: {after or f's{name}'}",
        "base/files/objects.json": json.dumps([config_map("a", key=value)]),
        f"clusters/s{name}/cluster.yaml": "extends: ../../base\ncontext: other",
        f"clusters/{name}/cluster.yaml": "extends: ../../base",
    }


def slurmcd(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_an_upstream_that_is_away_blocks_and_wakes_the_other_once_it_is_back(other, name, monkeypatch):
    branch, staging = Branch(name), f"s{name}"
    assert [each.state for each in branch.commit(fleet(name, "1")).values()] == [State.LIVE] * 2

    other.stop()
    waiting = branch.commit(fleet(name, "2"))[name]
    assert (waiting.state, waiting.live_revision) == (State.WAITING, branch.revisions[1])
    assert waiting.message.startswith(f"Waiting for {staging}, which is Degraded")
    branch.restart()
    branch.again(staging)
    assert branch.again(name).state is State.WAITING
    writes = record_writes(monkeypatch)
    branch.again(name)
    assert writes == []

    other.start()
    assert branch.fleet.reconcile(staging).wakes == [name]
    assert branch.again(name).state is State.LIVE


def test_approve_takes_any_waiting_commit_and_status_shows_the_rest(other, name):
    branch = Branch(name)
    branch.commit(fleet(name, "1"))
    slurmcd("suspend", f"s{name}", "--context", "other")
    for value in "23":
        branch.commit(fleet(name, value))
    last, first = branch.revisions[:2]

    assert "no longer waits for" in slurmcd("approve", name, "--revision", first[:7])
    assert branch.again(name).live_revision == first
    branch.fleet.flush()
    [shown] = json.loads(slurmcd("status", name, "--format", "json"))["clusters"]
    assert (shown["state"], shown["after"], shown["gate"]["waiting"]) == ("Waiting", [f"s{name}"], [last])
    assert f"{name}: Live {first[:12]}" in slurmcd("status", name, "--wait", first)
    assert "approved by" in slurmcd("history", name)


def test_the_branch_names_every_new_cluster_before_the_first_is_live(kube, name, monkeypatch):
    use_plain_objects(monkeypatch)
    named = []
    without_slurm(monkeypatch, lambda attempt: named.append(read_branch(kube, f"{name} clusters").clusters))
    Branch(name).commit(plain_cluster(name) | plain_cluster(f"s{name}", settings=f"after: {name}"))
    assert named[0] == [name, f"s{name}"]


def test_an_order_that_is_mended_in_a_base_is_taken_up(other, name):
    branch = Branch(name)
    assert branch.commit(fleet(name, "1", after="nowhere"))[name].findings[0].id == "unknown-upstream"
    assert branch.commit(fleet(name, "1"))[name].state is State.LIVE
