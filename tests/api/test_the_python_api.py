"""`slurmcd.diff` and `slurmcd.status` on a real API server, where no pod ever starts."""

import re
from pathlib import Path

import pytest

import slurmcd
from reconciler.cli.init import starter_files
from reconciler.state.store import record_ref
from tests.support.fleet import Branch, config_map, plain_cluster, record_writes, use_plain_objects

PAGE = Path(__file__).parents[2] / "docs/reference/python.md"
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}
A, B = config_map("a", key="1"), config_map("b", key="1")


def starter(name, conf=""):
    return {
        f"clusters/{name}/{file}": text for file, text in (starter_files() | {"extra.conf": conf}).items()
    }


def check_out(files):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")


@pytest.fixture(autouse=True)
def empty_checkout(kube, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def branch(kube, name):
    """Other tests read every record of the server, so one that is damaged here must go."""
    yield Branch(name)
    kube.delete(record_ref(name, name))


@pytest.fixture
def live(branch, name, monkeypatch):
    use_plain_objects(monkeypatch)
    check_out(files := plain_cluster(name, A, B, CLAIM))
    assert branch.commit(files)[name].state == "Live"


def test_diff_of_a_new_cluster_lists_its_keys_and_objects_and_writes_nothing(kube, name, monkeypatch):
    check_out(starter(name, "MaxJobCount=20000\n"))
    writes = record_writes(monkeypatch)
    [found] = slurmcd.diff()
    assert isinstance(found, slurmcd.Diff)
    assert (found.name, found.is_stopped) == (name, False)
    assert "MaxJobCount: (unset) -> 20000" in found.slurm
    assert f"StatefulSet/{name}-controller created" in found.objects
    assert (writes, kube.has_namespace(name)) == ([], False)


@pytest.mark.parametrize("kind", [str, Path])
def test_diff_is_empty_for_what_is_live_and_then_names_an_edit(live, name, kind):
    assert slurmcd.diff(kind(f"clusters/{name}")) == [slurmcd.Diff(name)]
    check_out(plain_cluster(name, config_map("a", key="2"), B, CLAIM))
    [found] = slurmcd.diff(kind(f"clusters/{name}"))
    assert (found.objects, found.is_stopped) == (["ConfigMap/a configured (data.key)"], False)


def test_diff_gives_the_holds_that_the_commit_then_meets(live, branch, name):
    check_out(files := plain_cluster(name, A, B))
    [found] = slurmcd.diff()
    assert ([each.id for each in found.holds], found.is_stopped) == (["volume-removed"], True)
    branch.commit(files)
    [status] = slurmcd.status(name)
    assert status.state is slurmcd.State.HELD
    assert list(status.findings) == found.holds
    assert status.holds


def test_diff_returns_one_clusters_errors_and_goes_on_to_the_next(name):
    check_out(starter(f"{name}-a", "KillWait=soon\n") | starter(f"{name}-b"))
    broken, fine = slurmcd.diff()
    assert ([each.id for each in broken.errors], broken.is_stopped) == (["bad-value"], True)
    assert fine.objects
    assert not fine.is_stopped


def test_status_gives_a_live_cluster_by_name_and_among_all(live, branch, name):
    [status] = slurmcd.status(name)
    assert isinstance(status, slurmcd.Status)
    assert (status.state, status.live_revision) == (slurmcd.State.LIVE, branch.revisions[0])
    assert (status.owner, status.wait, status.findings) == (f"{name} clusters", None, ())
    assert status.to_json()["lastSeen"] == status.last_seen != ""
    assert status in slurmcd.status()


def test_status_says_what_a_change_waits_for_and_until_when(branch, name):
    branch.commit(starter(name))
    [status] = slurmcd.status(name)
    assert (status.state, status.live_revision) == ("Applying", None)
    assert isinstance(status.wait, slurmcd.Wait)
    assert status.wait.reason == "the controller's pod"
    assert status.wait.deadline > status.wait.since


def test_an_unknown_cluster_or_context_is_trouble(name):
    with pytest.raises(slurmcd.Trouble, match=f"No cluster is named {name}"):
        slurmcd.status(name)
    with pytest.raises(slurmcd.Trouble, match="elsewhere"):
        slurmcd.status(context="elsewhere")


def test_a_damaged_record_is_returned_and_not_raised(live, kube, name):
    kube.patch(record_ref(name, name), {"data": {"record.json": "{"}})
    [status], [found] = slurmcd.status(name), slurmcd.diff()
    assert (status.state, [each.id for each in status.findings]) == ("Degraded", ["record-unreadable"])
    assert "is damaged" in found.trouble.message
    assert found.is_stopped


def test_the_pages_examples_run(branch, name, capsys):
    check_out(files := starter(name, "KillWait=soon\n"))
    branch.commit(files)
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"))
    comparing, reading = (each for each in examples if re.search(r"slurmcd\.(diff|status)\(", each))
    exec(comparing, {})
    assert re.search(r"Stopped by: .*bad-value", capsys.readouterr().out)
    exec(reading, {})
    assert f"{name} Rejected clusters/{name}/extra.conf:1: " in capsys.readouterr().out
