import pytest

from reconciler.kube.client import Kube
from reconciler.kube.ref import Ref
from reconciler.spec.memory import MemoryTree
from reconciler.state.requests import SUSPENDED
from reconciler.state.store import record_ref
from tests.support.fleet import Branch, MemoryHistory, config_map, plain_cluster, use_plain_objects


@pytest.fixture
def fleet(kube, name, monkeypatch):
    """With a first commit that has had no pass yet."""
    use_plain_objects(monkeypatch)
    fleet = Branch(name).fleet
    tree = MemoryTree(plain_cluster(name, config_map("a"), config_map("b")))
    fleet.advance("1" * 40, tree, [], bool, MemoryHistory({"1" * 40: tree}))
    yield fleet
    fleet.close()


@pytest.fixture
def woken(fleet, monkeypatch, meddle):
    """The event of each write is heard before its answer, as a quick watch has it."""
    woken, apply = [], Kube.apply

    def heard(self, wanted, *, dry_run=False):
        answer = apply(self, wanted, dry_run=dry_run)
        if not dry_run:
            woken.extend(fleet.concerned(None, "MODIFIED", answer))
            if meddle and answer["metadata"]["name"] == "b":
                woken.extend(fleet.concerned(None, "MODIFIED", meddle(self, answer["metadata"]["namespace"])))
        return answer

    monkeypatch.setattr(Kube, "apply", heard)
    return woken


def edit(kube, name):
    return kube.patch(Ref("v1", "ConfigMap", name, "a"), {"data": {"by": "hand"}})


def suspend(kube, name):
    return kube.patch(record_ref(name, name), {"metadata": {"annotations": {SUSPENDED: "true"}}})


@pytest.mark.parametrize(("meddle", "again_in"), [(None, None), (edit, 0), (suspend, 0)])
def test_a_pass_is_repeated_only_for_someone_elses_write(fleet, name, woken, again_in):
    outcome = fleet.reconcile(name)
    assert (outcome.status.state, outcome.again_in, woken) == ("Live", again_in, [])


@pytest.mark.parametrize("meddle", [edit, suspend])
def test_between_passes_only_someone_elses_write_wakes_the_cluster(fleet, kube, name, meddle):
    fleet.reconcile(name)
    ours = kube.list("v1", "ConfigMap", name)
    assert [fleet.concerned(None, "ADDED", each) for each in ours] == [[], [], []]
    assert fleet.concerned(None, "MODIFIED", meddle(kube, name)) == [name]
