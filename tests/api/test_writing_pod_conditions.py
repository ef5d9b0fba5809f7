"""On a real API server, with Slurm's nodes given as data."""

from copy import deepcopy
from types import SimpleNamespace

import pytest

from reconciler.cluster.site import Site
from reconciler.components.conditions.live import tend
from reconciler.components.tending import Visit
from reconciler.findings import Origin
from reconciler.fleet.watches import Wakes
from reconciler.kube.client import Kube
from reconciler.kube.ref import Ref
from reconciler.render.rendered import Rendered
from reconciler.workers.pool import Worker
from tests.support.guards import node

THEIRS = {"type": "example.com/Theirs", "status": "True"}
DRAINED = node("w", "IDLE+DRAIN", Reason="fan [root@1]")


@pytest.fixture
def ref(kube, name):
    kube.ensure_namespace(name)
    metadata = {"name": "default", "namespace": name}
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    spec = {"containers": [{"name": "slurmd", "image": "none"}]}
    made = Ref.of(kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    kube.patch_status(made, {"status": {"conditions": [THEIRS]}})
    return made


def visit(kube, pod, state, is_on=True):
    site = Site(kube=kube, shells=None, name="c", namespace="c", origin=Origin("cluster.yaml"))
    rendered = Rendered(objects=[], files={}, details={"podConditions": {}} if is_on else {})
    return tend(Visit(site, rendered, None, SimpleNamespace(workers=[Worker(pod, state)])))


def true_on(pod):
    conditions = pod["status"]["conditions"]
    return {each["type"]: each.get("message") for each in conditions if each["status"] == "True"}


def test_they_follow_the_node_wake_no_pass_and_leave_others_alone(kube, ref):
    wakes = Wakes()
    wakes.matters(None, "ADDED", kube.get(ref))

    assert not visit(kube, kube.get(ref), DRAINED)
    assert true_on(kube.get(ref)) == {THEIRS["type"]: None, "SlurmDrain": "fan", "SlurmNodeStateDrain": "fan"}
    assert not wakes.matters(None, "MODIFIED", kube.get(ref))

    visit(kube, kube.get(ref), node("w", "MIXED"))
    assert true_on(kube.get(ref)) == {THEIRS["type"]: None, "SlurmRunning": None}
    # With no client, any request would fail.
    assert not visit(None, kube.get(ref), node("w", "ALLOCATED"))

    visit(kube, kube.get(ref), DRAINED, is_on=False)
    assert [each["type"] for each in kube.get(ref)["status"]["conditions"]] == [THEIRS["type"]]


def test_a_pod_that_has_been_replaced_gets_none_of_the_old_ones(kube, ref):
    old = kube.get(ref)
    old["metadata"]["uid"] = "00000000-0000-0000-0000-000000000000"

    assert not visit(kube, old, DRAINED)
    assert true_on(kube.get(ref)) == {THEIRS["type"]: None}


def test_a_missing_permission_is_one_warning(kube, ref):
    path = f"/api/v1/namespaces/{ref.namespace}/serviceaccounts/default/token"
    token = kube.request("POST", path, body={"spec": {}})["status"]["token"]
    configuration = deepcopy(kube.configuration)
    configuration.cert_file = configuration.key_file = None
    unprivileged = Kube(configuration)
    unprivileged.headers = lambda: {"Authorization": f"Bearer {token}"}

    [warning] = visit(unprivileged, kube.get(ref), DRAINED)

    assert warning.id == "conditions-not-written"
    assert "pods/status" in warning.message
