"""The slinky target's writes, on a real API server with the stand-in's CRDs. No operator or Slurm runs."""

import pytest

from fixtures.stand_in_operator import crds
from fixtures.stand_in_operator.webhook import stand_in_webhook
from reconciler.candidate import candidate_of
from reconciler.daemon.manifests import Installation
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Ref
from reconciler.render import labels
from reconciler.state.status import State
from reconciler.targets.slinky.live import Slinky
from tests.support.fleet import Branch, ids, without_slurm
from tests.support.released import TODAY
from tests.support.rendering import spec_of
from tests.support.waiting import eventually

NODES = "compute: {nodes: {cpu: {enabled: true, %s}}}\naccounting: {enabled: false}\n"


@pytest.fixture
def push(kube, name, monkeypatch):
    crds.install(kube)
    without_slurm(monkeypatch)
    branch = Branch(name, preflight=False)

    def push(values, settings=""):
        files = {"cluster.yaml": f"target: slinky\n{settings}", "values.yaml": values}
        return branch.commit({f"clusters/{name}/{path}": text for path, text in files.items()})[name]

    push.again = lambda: branch.again(name)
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

    scale(kube, ref, 1, "kubectl")
    push(NODES % "replicas: 3")
    assert kube.get(ref)["spec"]["replicas"] == 3


def test_handing_replicas_over_by_leaving_them_out_shrinks_nothing(push, kube, name):
    push(NODES % "replicas: 6")
    assert push(NODES % "").state is State.LIVE
    assert kube.get(Ref(crds.API, "NodeSet", name, f"{name}-cpu"))["spec"]["replicas"] == 6


def test_a_set_is_not_shrunk_before_its_workers_have_been_drained(push, kube, name):
    push(NODES % "replicas: 6")
    push(NODES % "replicas: 2, staticFeatures: [a]")
    fields = kube.get(Ref(crds.API, "NodeSet", name, f"{name}-cpu"))["spec"]
    assert (fields["replicas"], fields["extraConf"]) == (6, "Features=cpu,a")
    assert fields["updateStrategy"]["type"] == "OnDelete"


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


def run_pod(kube, name, image, *, is_ready, component="slurmdbd"):
    metadata = {"name": "pod", "labels": {labels.NAME: component, labels.INSTANCE: name}}
    pod = {
        "metadata": metadata | {"namespace": name},
        "spec": {"containers": [{"name": "slurmdbd", "image": image}]},
    }
    kube.apply({"apiVersion": "v1", "kind": "Pod"} | pod)
    ready = {"status": {"conditions": [{"type": "Ready", "status": str(is_ready)}]}}
    path = f"{kube.path('v1', 'Pod', name, 'pod')}/status"
    kube.request("PATCH", path, body=ready, content_type="application/merge-patch+json")


def test_nothing_is_written_while_the_operator_is_down(push, kube, name):
    ref = Ref(crds.API, "NodeSet", name, f"{name}-cpu")
    push(NODES % "replicas: 1")
    try:
        run_pod(kube, name, "operator", is_ready=False, component="slurm-operator")
        status = push(NODES % "replicas: 2")
        assert (status.state, kube.get(ref)["spec"]["replicas"]) == (State.APPLYING, 1)
        assert f"Slinky's operator, which has no ready pod in {name}" in status.message

        run_pod(kube, name, "operator", is_ready=True, component="slurm-operator")
        assert (push.again().state, kube.get(ref)["spec"]["replicas"]) == (State.LIVE, 2)
    finally:
        kube.delete(Ref("v1", "Pod", name, "pod"))


def test_a_set_that_comes_with_a_new_slurmctld_gets_its_pods_after_that(push, kube, name, monkeypatch):
    values = f"fullnameOverride: {name}\ncontroller: {{slurmctld: {{image: 'slurm:%s'}}}}\n"
    more = values % "new" + "nodesets: {cpu: {replicas: 3}}\n"
    ref = Ref(crds.API, "NodeSet", name, f"{name}-worker-cpu")
    push(values % "old")

    assert (push(more).state, kube.get(ref)["spec"]["replicas"]) == (State.APPLYING, 0)
    monkeypatch.setattr(Slinky, "start", lambda *_: True)
    assert (push.again().state, kube.get(ref)["spec"]["replicas"]) == (State.LIVE, 3)


def test_new_images_reach_slurmdbd_then_slurmctld_and_then_the_workers(push, kube, name, monkeypatch):
    def values(image):
        image = f"{{image: 'slurm:{image}'}}"
        return (
            f"fullnameOverride: {name}\naccounting: {{enabled: true, slurmdbd: {image}}}\n"
            f"controller: {{slurmctld: {image}}}\nnodesets: {{cpu: {{slurmd: {image}}}}}\n"
        )

    def images():
        parts = {"Accounting": "slurmdbd", "Controller": "slurmctld", "NodeSet": "slurmd"}
        found = ((each, part) for kind, part in parts.items() for each in kube.list(crds.API, kind, name))
        return [each["spec"][part]["image"].removeprefix("slurm:") for each, part in found]

    kube.ensure_namespace(name)
    password = {"metadata": {"name": "mariadb-password", "namespace": name}, "stringData": {"password": "x"}}
    kube.create({"apiVersion": "v1", "kind": "Secret"} | password)
    run_pod(kube, name, "slurm:old", is_ready=True)
    assert push(values("old")).state is State.LIVE

    assert (push(values("new")).state, images()) == (State.APPLYING, ["new", "old", "old"])
    run_pod(kube, name, "slurm:new", is_ready=False)
    assert (push.again().state, images()) == (State.APPLYING, ["new", "old", "old"])
    run_pod(kube, name, "slurm:new", is_ready=True)
    assert (push.again().state, images()) == (State.APPLYING, ["new", "new", "old"])
    monkeypatch.setattr(Slinky, "start", lambda *_: True)
    assert (push.again().state, images()) == (State.LIVE, ["new", "new", "new"])


@pytest.fixture
def webhook(push, kube, name, tmp_path):
    def is_asked():
        metadata = {"name": "probe", "namespace": name}
        probe = {"metadata": metadata, "spec": {"configFileRefs": [{"name": "absent"}]}}
        try:
            kube.apply({"apiVersion": crds.API, "kind": "Controller"} | probe, dry_run=True)
        except ApiError as answer:
            return 'ConfigMap "absent" not found' in str(answer)

    kube.ensure_namespace(name)
    with stand_in_webhook(kube, name, tmp_path):
        eventually(is_asked)
        yield


def controller(kube, name):
    [only] = kube.list(crds.API, "Controller", name)
    return only


@pytest.mark.parametrize("earlier", [[], ["nodesets: {}"]], ids=["at first", "later"])
def test_files_are_added_beside_a_webhook_that_wants_their_config_map(webhook, push, kube, name, earlier):
    for values in [*earlier, "nodesets: {}\nconfigFiles: {gres.conf: AutoDetect=off}"]:
        status = push(values)
        assert (status.state, ids(status)) == (State.LIVE, [])
    assert controller(kube, name)["spec"]["configFileRefs"] == [{"name": f"{name}-slurm-config-extra"}]


def test_what_the_webhook_denies_is_rejected_in_its_words(webhook, push, kube, name):
    assert push(NODES % "" + "clusterName: old").state is State.LIVE
    status = push(NODES % "" + "clusterName: new")
    assert (status.state, ids(status)) == (State.REJECTED, ["object-refused"])
    assert "cannot change ClusterName after deployment" in status.findings[0].message
    assert controller(kube, name)["spec"]["clusterName"] == "old"


@pytest.fixture
def serve_references(push, kube):
    """With a namespace, as in Slinky 1.1.0, or with a name alone."""

    def served():
        schemas = kube.request("GET", f"/openapi/v3/apis/{crds.API}")["components"]["schemas"]
        spec = schemas["net.slurm.slinky.v1beta1.Controller"]["properties"]["spec"]
        return {*spec.get("properties", {}).get("accountingRef", {}).get("properties", ())}

    def serve(*fields):
        reference = {"type": "object", "properties": {each: {"type": "string"} for each in fields}}
        for kind in ("NodeSet", "LoginSet", "RestApi", "Controller"):
            definition = crds.definition(kind)
            schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
            key = "accountingRef" if kind == "Controller" else "controllerRef"
            more = {key: reference} if fields else {}
            schema["spec"] = schema["spec"] | {"properties": schema["spec"].get("properties", {}) | more}
            kube.patch(Ref.of(definition), {"spec": definition["spec"]})
        eventually(lambda: served() == {*fields})

    yield serve
    serve()


@pytest.mark.parametrize("stages", ["name,namespace", "name", "name name,namespace", "name,namespace name"])
def test_references_have_a_namespace_wherever_the_operator_has_one(
    serve_references, push, kube, name, stages
):
    for replicas, fields in enumerate((each.split(",") for each in stages.split()), 1):
        serve_references(*fields)
        assert push(NODES % f"replicas: {replicas}").state is State.LIVE
        found = [
            each for kind in ("NodeSet", "LoginSet", "RestApi") for each in kube.list(crds.API, kind, name)
        ]
        assert [each["spec"]["controllerRef"] for each in found] == [dict.fromkeys(fields, name)] * 3


def hand_to(kube, live, manager):
    entries = [each | {"manager": manager} for each in live["metadata"]["managedFields"]]
    kube.patch(Ref.of(live), {"metadata": {"managedFields": entries}})


@pytest.mark.parametrize(("manager", "tool"), [("argocd-controller", "Argo CD"), ("helm-controller", "Flux")])
def test_a_write_to_what_another_tool_writes_is_held_until_it_is_approved(push, kube, name, manager, tool):
    values = NODES % "" + "slurmConfig: {KillWait: %d}"
    push(values % 41)
    hand_to(kube, controller(kube, name), manager)

    status = push(values % 42)
    assert (status.state, ids(status)) == (State.HELD, ["owned-by-another-tool"])
    assert status.findings[0].message.startswith(f"{tool} writes Controller/{name}")
    assert "KillWait=41" in controller(kube, name)["spec"]["extraConf"]

    assert TODAY.slurmcd("approve", name, f"--revision={status.desired_revision}").returncode == 0
    assert push.again().state is State.LIVE
    assert [each["manager"] for each in controller(kube, name)["metadata"]["managedFields"]] == [
        FIELD_MANAGER
    ]
    assert push(values % 43).state is State.LIVE


@pytest.mark.parametrize(
    ("release", "more", "errors"),
    [
        ("prod", "", []),
        # There is no Slurm here to ask for its jobs.
        ("prod", "restapi: {slurmrestd: {args: [-v]}}", ["jobs-unknown", "adoption-restarts"]),
        ("prod-slurm", "", ["other-release"]),
    ],
)
def test_a_helm_release_is_adopted_only_by_its_name_and_with_no_pod_changed(
    push, kube, name, release, more, errors
):
    def resources():
        found = (each for kind in ("Controller", "RestApi") for each in kube.list(crds.API, kind, name))
        return [(each["spec"], each["metadata"]["labels"], each["metadata"]["annotations"]) for each in found]

    values = "nodesets: {cpu: {}}\n"
    _, rendered = candidate_of(
        spec_of(values, settings="target: slinky\nrelease: prod", name=name)
    ).accepted()
    keys = [
        {"apiVersion": "v1", "kind": "Secret", "stringData": {f"{each}.key": "key"}}
        | {"metadata": {"name": f"prod-slurm-auth-{each}", "namespace": name}}
        for each in ("slurm", "jwt")
    ]
    kube.ensure_namespace(name)
    for each in (*keys, *rendered.objects):
        each["metadata"]["labels"] = {"helm.sh/chart": "slurm-1.2.1"}
        each["metadata"]["annotations"] = {
            "meta.helm.sh/release-name": "prod",
            "meta.helm.sh/release-namespace": name,
        }
        hand_to(kube, kube.create(each), "helm")
    before = resources()

    status = push(values + more, f"release: {release}")
    assert (status.state is State.LIVE, ids(status), resources()) == (not errors, errors, before)


def test_the_installed_daemon_may_make_change_and_prune_all_that_the_charts_values_ask_for(
    push, kube, apiserver, name, tmp_path, monkeypatch
):
    home = f"{name}-home"
    roles = Installation(
        namespace=home, image="i", replicas=1, managed=[], arguments=[], repo_from_secret=True
    )
    for each in roles.objects():
        kube.apply(each)
    path = f"{kube.path('v1', 'ServiceAccount', home, 'slurmcd')}/token"
    token = kube.request("POST", path, body={"spec": {}})["status"]["token"]
    monkeypatch.setenv("KUBECONFIG", str(apiserver.kubeconfig_for(token, tmp_path / "kubeconfig")))
    branch, priority = Branch(name, preflight=False), Ref("scheduling.k8s.io/v1", "PriorityClass", "", name)
    kept = "nodesets: {cpu: {}}\nloginsets: {a: {}}\nconfigFiles: {gres.conf: AutoDetect=off}\n"
    more = (
        f"restapi: {{pdb: {{enabled: true}}}}\npriorityClass: {{enabled: true, create: true, name: {name}}}"
    )

    for values, has_class in ((kept + more, True), (kept, False)):
        files = {"cluster.yaml": "target: slinky", "values.yaml": values}
        status = branch.commit({f"clusters/{name}/{path}": text for path, text in files.items()})[name]
        assert (status.state, ids(status), bool(kube.get(priority))) == (State.LIVE, [], has_class)
