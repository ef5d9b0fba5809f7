import json
import subprocess

import pytest

from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Ref
from reconciler.render import labels
from reconciler.state.branch import BRANCH
from reconciler.state.queries import read_cluster
from reconciler.state.requests import APPROVED, SUSPENDED
from reconciler.state.store import record_ref
from tests.support.fleet import Branch, config_map, ids, plain_cluster, record_writes, use_plain_objects

A, B, C, D = (config_map(each, key="1") for each in "abcd")
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
}


@pytest.fixture
def branch(kube, name, monkeypatch):
    use_plain_objects(monkeypatch)
    return Branch(name)


@pytest.fixture
def present(kube, name):
    return lambda: sorted(
        each["metadata"]["name"] for each in kube.list("v1", "ConfigMap", name, labels=labels.CLUSTER)
    )


def annotate(kube, name, key, value):
    kube.patch(record_ref(name, name), {"metadata": {"annotations": {key: value}}})


def refuse(monkeypatch, method, ending, status):
    """One request is answered as a webhook or a failing server would answer it."""
    request = Kube.request

    def refusing(self, verb, path, *, query=(), **rest):
        query = list(query)
        if verb == method and path.endswith(ending) and ("dryRun", "All") not in query:
            raise ApiError(status, "Kubernetes says: no")
        return request(self, verb, path, query=query, **rest)

    monkeypatch.setattr(Kube, "request", refusing)
    return lambda: monkeypatch.setattr(Kube, "request", request)


def test_an_object_that_leaves_the_render_is_pruned(branch, name, present):
    branch.commit(plain_cluster(name, A, B, C))
    status = branch.commit(plain_cluster(name, A, B))[name]
    assert (status.state, status.changes, present()) == ("Live", ("ConfigMap/c deleted",), ["a", "b"])


def test_a_second_pass_and_a_second_daemon_write_nothing(branch, name, monkeypatch):
    branch.commit(plain_cluster(name, A, CLAIM, config_map("empty")))
    writes = record_writes(monkeypatch)
    assert branch.again(name).state == "Live"
    branch.restart()
    assert branch.again(name).state == "Live"
    assert writes == []


def test_a_commit_for_one_cluster_writes_nothing_to_another_and_is_live_on_both(
    branch, kube, name, monkeypatch
):
    other = plain_cluster(f"{name}-other", A)
    branch.commit(plain_cluster(name, A) | other)
    writes = record_writes(monkeypatch)
    assert list(branch.commit(plain_cluster(name, A, B) | other)) == [name]
    assert writes and not [path for _, path in writes if "-other" in path]
    assert read_cluster(kube, f"{name}-other").status.live_revision == branch.revisions[0]


def test_a_damaged_state_of_the_branch_stops_neither_status_nor_the_daemon(branch, kube, name):
    branch.commit(plain_cluster(name, A))
    for each in kube.list("v1", "ConfigMap", labels=BRANCH):
        kube.patch(Ref.of(each), {"data": {"tip.json": "{}"}})
    assert read_cluster(kube, name).status.state == "Live"
    branch.restart()
    branch.commit(plain_cluster(name, A) | {"README": ""})
    assert read_cluster(kube, name).status.live_revision == branch.revisions[0]


def test_a_rejected_commit_names_the_last_revision_that_was_live(branch, name):
    branch.commit(plain_cluster(name, A))
    branch.commit(plain_cluster(name, A) | {"README": "changes no cluster"})
    branch.restart()
    status = branch.commit(plain_cluster(name, A, settings="namespace: ["))[name]
    assert (status.state, status.live_revision) == ("Rejected", branch.revisions[1])


def test_a_failed_render_deletes_nothing_and_blocks_no_other_cluster(branch, name, present):
    branch.commit(plain_cluster(name, A, B))
    statuses = branch.commit(
        plain_cluster(name, settings="values: [gone.yaml]") | plain_cluster(f"{name}-2", A)
    )
    assert [each.state for each in statuses.values()] == ["Rejected", "Live"]
    assert present() == ["a", "b"]


def test_a_render_that_shrinks_to_nearly_nothing_is_held_until_that_revision_is_approved(
    branch, kube, name, present
):
    branch.commit(plain_cluster(name, A, B, C, D))
    assert ids(branch.commit(plain_cluster(name, A))[name]) == ["render-shrank"]
    annotate(kube, name, APPROVED, branch.revisions[0])
    assert branch.commit(plain_cluster(name, B))[name].state == "Held"
    assert present() == ["a", "b", "c", "d"]
    annotate(kube, name, APPROVED, branch.revisions[0])
    assert (branch.again(name).state, present()) == ("Live", ["b"])


@pytest.mark.parametrize("restarted", [False, True])
def test_a_vanished_folder_is_held_and_its_volume_outlives_the_approval(
    branch, kube, name, present, restarted
):
    branch.commit(plain_cluster(name, A, CLAIM))
    if restarted:
        branch.revisions.clear()
        branch.restart()
    status = branch.commit({})[name]
    assert (status.state, ids(status), present()) == ("Held", ["cluster-removed"], ["a"])
    annotate(kube, name, APPROVED, branch.revisions[0])
    assert (branch.again(name), present(), branch.fleet.names()) == (None, [], [])
    assert "deletionTimestamp" not in kube.get(Ref("v1", "PersistentVolumeClaim", name, "data"))["metadata"]


def test_a_new_namespace_is_held(branch, kube, name, present):
    branch.commit(plain_cluster(name, A))
    status = branch.commit(plain_cluster(name, A, settings=f"namespace: {name}-new"))[name]
    assert (ids(status), present()) == (["cluster-removed"], ["a"])
    annotate(kube, name, APPROVED, branch.revisions[0])
    status = branch.again(name)
    assert (status.state, status.namespace, present()) == ("Live", f"{name}-new", [])


def test_a_volume_that_leaves_the_render_is_held(branch, name):
    branch.commit(plain_cluster(name, A, B, CLAIM))
    assert ids(branch.commit(plain_cluster(name, A, B))[name]) == ["volume-removed"]


def test_a_refused_delete_is_tried_again(branch, name, present, monkeypatch):
    branch.commit(plain_cluster(name, A, B, C))
    relent = refuse(monkeypatch, "DELETE", "/configmaps/c", 403)
    assert branch.commit(plain_cluster(name, A, B))[name].state == "Degraded"
    relent()
    branch.restart()
    assert (branch.again(name).state, present()) == ("Live", ["a", "b"])


def test_what_half_an_apply_made_is_pruned_when_the_commit_is_reverted(branch, name, present, monkeypatch):
    branch.commit(plain_cluster(name, A))
    relent = refuse(monkeypatch, "PATCH", "/configmaps/c", 503)
    assert (branch.commit(plain_cluster(name, A, B, C))[name].state, present()) == ("Degraded", ["a", "b"])
    relent()
    branch.restart()
    assert (branch.commit(plain_cluster(name, A))[name].state, present()) == ("Live", ["a"])


def test_a_write_that_is_refused_after_the_dry_run_is_rolled_back(branch, kube, name, present, monkeypatch):
    branch.commit(plain_cluster(name, A))
    refuse(monkeypatch, "PATCH", "/configmaps/c", 422)
    status = branch.commit(plain_cluster(name, config_map("a", key="2"), B, C))[name]
    assert (status.state, status.live_revision, present()) == ("RolledBack", branch.revisions[1], ["a"])
    assert kube.get(Ref("v1", "ConfigMap", name, "a"))["data"] == {"key": "1"}
    assert status.changes
    assert branch.commit(plain_cluster(name, A))[name].changes == ()


def test_someone_elses_object_survives_even_with_our_labels(branch, kube, name, present):
    branch.commit(plain_cluster(name, A, B, C))
    kube.create({**D, "metadata": {"name": "d", "namespace": name, "labels": {labels.CLUSTER: name}}})
    branch.commit(plain_cluster(name, A, B))
    assert present() == ["a", "b", "d"]


def test_a_second_claim_on_an_object_is_refused_naming_the_first(branch, name):
    first = plain_cluster(name, A)
    branch.commit(first)
    status = branch.commit(first | plain_cluster(f"{name}-2", A, settings=f"namespace: {name}"))[f"{name}-2"]
    assert ids(status) == ["object-claimed"]
    assert f"belongs to cluster {name}." in status.message


def test_an_immutable_change_is_refused_with_its_field_before_any_write(branch, kube, name, present):
    branch.commit(plain_cluster(name, A, CLAIM))
    uid = kube.get(Ref("v1", "PersistentVolumeClaim", name, "data"))["metadata"]["uid"]
    changed = {**CLAIM, "spec": {**CLAIM["spec"], "accessModes": ["ReadWriteMany"]}}
    status = branch.commit(plain_cluster(name, A, B, changed))[name]
    assert (status.state, present()) == ("Rejected", ["a"])
    assert "spec is immutable" in status.message
    assert kube.get(Ref("v1", "PersistentVolumeClaim", name, "data"))["metadata"]["uid"] == uid


def test_a_field_added_with_kubectl_is_removed_and_a_deleted_object_comes_back(branch, kube, name, tools):
    branch.commit(plain_cluster(name, A, B))
    kubectl = [tools.kubectl, "--namespace", name]
    subprocess.run(
        [*kubectl, "patch", "configmap", "a", "-p", '{"data": {"key": "2", "more": "3"}}'], check=True
    )
    subprocess.run([*kubectl, "delete", "configmap", "b"], check=True)
    assert branch.again(name).changes[1] == "repaired: ConfigMap/b was deleted"
    assert [kube.get(Ref("v1", "ConfigMap", name, each))["data"] for each in "ab"] == [{"key": "1"}] * 2


def test_drift_is_only_reported_when_asked(kube, name, monkeypatch, present):
    use_plain_objects(monkeypatch)
    branch = Branch(name, repair_drift=False)
    branch.commit(plain_cluster(name, A, B))
    kube.delete(Ref("v1", "ConfigMap", name, "b"))
    assert ([each.id for each in branch.again(name).findings], present()) == (["drift"], ["a"])


def test_a_secret_that_the_server_quotes_is_in_no_status_or_event(branch, kube, name):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"k": ["hunter2"]},
    }
    status = branch.commit(plain_cluster(name, secret))[name]
    events = kube.list("v1", "Event", name)
    assert (status.state, [each["reason"] for each in events]) == ("Rejected", ["Rejected"])
    assert "hunter2" not in json.dumps([status.to_json(), events])


def test_a_huge_error_is_cut_short_and_saved(branch, kube, name):
    branch.commit(plain_cluster(name, config_map("a", **{"?" * 700_000: ""})))
    status = read_cluster(kube, name).status
    assert status.state == "Rejected"
    assert len(json.dumps(status.to_json())) < 5000


def test_a_suspended_cluster_takes_no_commit_until_it_is_resumed(branch, kube, name, present):
    branch.commit(plain_cluster(name, A))
    annotate(kube, name, SUSPENDED, "true")
    assert (branch.commit(plain_cluster(name, A, B))[name].state, present()) == ("Suspended", ["a"])
    annotate(kube, name, SUSPENDED, None)
    assert (branch.again(name).state, present()) == ("Live", ["a", "b"])


def test_history_is_bounded_and_old_releases_are_discarded(branch, kube, name):
    for number in range(35):
        branch.commit(plain_cluster(name, config_map("a", key=str(number))))
    history = read_cluster(kube, name).record.history
    assert [each.desired_revision for each in history] == branch.revisions[:30]
    assert len(kube.list("v1", "Secret", name)) == 1


class Killed(BaseException):
    pass


def test_a_pass_killed_at_any_write_is_finished_by_the_next(kube, name, monkeypatch):
    use_plain_objects(monkeypatch)
    request, left = Kube.request, None

    def dying(self, method, path, **rest):
        nonlocal left
        answer = request(self, method, path, **rest)
        if method != "GET" and left is not None and (left := left - 1) == 0:
            raise Killed
        return answer

    monkeypatch.setattr(Kube, "request", dying)
    for writes in range(1, 30):
        each = f"{name}-{writes}"
        branch = Branch(each)
        branch.commit(plain_cluster(each, A, B, C))
        left = writes
        try:
            branch.commit(plain_cluster(each, config_map("a", key="2"), B, D))
        except Killed:
            branch.restart()
        else:
            break
        assert branch.again(each).state == "Live"
        found = kube.list("v1", "ConfigMap", each, labels=labels.CLUSTER)
        assert [(one["metadata"]["name"], one["data"]["key"]) for one in found] == [
            ("a", "2"),
            ("b", "1"),
            ("d", "1"),
        ]
    assert 8 < writes < 29


@pytest.mark.parametrize(
    "fields",
    [{"ports": [{"port": 80, "nmae": "web"}]}, {"ports": [{"port": 80}], "typ": "NodePort"}],
    ids=["nested", "top"],
)
def test_a_first_commit_with_one_unknown_field_writes_none_of_its_objects(branch, name, present, fields):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": fields}
    assert (ids(branch.commit(plain_cluster(name, A, service))[name]), present()) == (["object-refused"], [])


def test_a_first_commit_reads_none_of_the_objects_that_it_makes(branch, name, monkeypatch):
    read, get = [], Kube.get
    monkeypatch.setattr(Kube, "get", lambda self, ref: read.append(ref.name) or get(self, ref))
    assert branch.commit(plain_cluster(name, A, B))[name].state == "Live"
    assert read and not {"a", "b"} & set(read)
