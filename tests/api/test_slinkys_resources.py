"""The slinky target's writes, on a real API server with the stand-in's CRDs. No operator or Slurm runs."""

import pytest

from fixtures.stand_in_operator import crds
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.findings import Origin
from reconciler.kube.ref import Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.state.status import State
from reconciler.targets.slinky.live import Slinky
from tests.support.fleet import Branch, ids, without_slurm

NODES = "compute: {nodes: {cpu: {enabled: true, %s}}}\naccounting: {enabled: false}\n"


@pytest.fixture
def push(kube, name, monkeypatch):
    crds.install(kube)
    without_slurm(monkeypatch)
    branch = Branch(name, preflight=False)

    def push(values):
        files = {"cluster.yaml": "target: slinky\n", "values.yaml": values}
        return branch.commit({f"clusters/{name}/{path}": text for path, text in files.items()})[name]

    return push


def scale(kube, ref, replicas, manager):
    kube.request(
        "PATCH",
        f"{kube.path(*ref)}/scale",
        body={"spec": {"replicas": replicas}},
        query=[("fieldManager", manager)],
        content_type="application/merge-patch+json",
    )


def test_an_autoscalers_replicas_are_left_alone_and_a_persons_are_put_back(push, kube, name):
    ref = Ref(crds.API, "NodeSet", name, f"{name}-cpu")
    push(NODES % "replicas: 2")

    scale(kube, ref, 7, "kube-controller-manager")
    assert push(NODES % "replicas: 2, staticFeatures: [a]").state is State.LIVE
    assert (kube.get(ref)["spec"]["replicas"], kube.get(ref)["spec"]["extraConf"]) == (7, "Features=cpu,a")

    scale(kube, ref, 5, "kubectl")
    push(NODES % "replicas: 3")
    assert kube.get(ref)["spec"]["replicas"] == 3


def test_handing_replicas_over_by_leaving_them_out_shrinks_nothing(push, kube, name):
    push(NODES % "replicas: 6")
    assert push(NODES % "").state is State.LIVE
    assert kube.get(Ref(crds.API, "NodeSet", name, f"{name}-cpu"))["spec"]["replicas"] == 6


def test_keys_and_sssd_conf_are_made_once(push, kube, name):
    def secrets():
        return [kube.get(Ref("v1", "Secret", name, f"{name}-{each}"))["data"] for each in ("keys", "sssd")]

    push(NODES % "")
    first = secrets()
    for kind, suffix in (("Controller", ""), ("LoginSet", "-login")):
        kube.delete(Ref(crds.API, kind, name, name + suffix))

    assert push(NODES % "replicas: 2").state is State.LIVE
    assert secrets() == first
    assert {"slurm.key", "jwt.key"} <= first[0].keys()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("accounting: {database: {storageHost: db, existingSecret: absent}}", "missing-secret"),
        (NODES % "" + "controller: {etcConfigMap: absent}", "config-map-missing"),
    ],
)
def test_nothing_is_written_that_refers_to_what_is_not_there(push, kube, name, values, expected):
    status = push(values)
    assert (status.state, ids(status)) == (State.REJECTED, [expected])
    assert kube.list(crds.API, "Controller", name) == []


def test_a_commit_that_gives_slurmdbd_a_new_image_waits_until_that_is_ready(kube, name):
    def release(image):
        accounting = {"kind": "Accounting", "spec": {"slurmdbd": {"image": image}}}
        return Rendered(objects=[accounting], files={}, controller_image="slurmctld")

    def prepare():
        site = Site(kube=kube, shells=None, name=name, namespace=name, origin=Origin("cluster.yaml"))
        Slinky(site).prepare(release("new"), None, release("old"))

    kube.request("POST", "/api/v1/namespaces", body={"metadata": {"name": name}})
    with pytest.raises(Waiting, match="the operator to restart"):
        prepare()
    metadata = {"name": "dbd", "labels": {labels.NAME: "slurmdbd", labels.INSTANCE: name}}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "slurmdbd", "image": "new"}]}}
    kube.request("POST", kube.path("v1", "Pod", name), body=pod)
    with pytest.raises(Waiting, match="pod dbd"):
        prepare()
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    path = f"{kube.path('v1', 'Pod', name, 'dbd')}/status"
    kube.request("PATCH", path, body=ready, content_type="application/merge-patch+json")
    prepare()
