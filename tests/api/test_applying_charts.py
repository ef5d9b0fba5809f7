"""The helm target with real helm on a real API server, where no pod runs and the tests play kubelet."""

import base64
import subprocess

import pytest

from reconciler.kube.ref import Ref
from reconciler.state.status import State
from reconciler.targets.helm import program
from reconciler.targets.helm.output import output_of
from tests.support.charts import CHARTS, in_folder, one_chart, stand_ins, template, use_helm
from tests.support.fleet import Branch, ids, record_writes
from tests.support.waiting import eventually

CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "standinclusters.fixtures.slurmcd.io")
SECRET = template("Secret", "made-up", "stringData:\n  password: {{ randAlphaNum 20 | quote }}\n  user: me")
SETTINGS = template("ConfigMap", "settings", "data: {a: '1', b: '2'}")
MORE = [template("ConfigMap", each) for each in "abc"]
JOB = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}"


class Site:
    def __init__(self, kube, name):
        self.kube, self.name, self.branch = kube, name, Branch(name)
        self.operator = Ref("apps/v1", "Deployment", f"{name}-op", "sunk-operator")

    def push(self, files):
        return self.branch.commit(in_folder(self.name, files))[self.name]

    def again(self):
        return self.branch.again(self.name)

    def until(self, words):
        return eventually(
            lambda: (status := self.again()) and words in status.message and status,
            explain=lambda: self.again().message,
        )

    def get(self, kind, name, api="v1"):
        return self.kube.get(Ref(api, kind, self.name, name))

    def set_status(self, ref, **status):
        body = {"status": {"observedGeneration": self.kube.get(ref)["metadata"]["generation"], **status}}
        path = f"{self.kube.path(*ref)}/status"
        self.kube.request("PATCH", path, body=body, content_type="application/merge-patch+json")

    def roll_out(self, ref):
        self.set_status(ref, replicas=1, updatedReplicas=1, readyReplicas=1, availableReplicas=1)

    def forget_everything(self):
        output_of.cache_clear()
        self.branch.restart()


@pytest.fixture
def site(kube, name, tools, monkeypatch):
    use_helm(monkeypatch, tools)
    yield Site(kube, name)
    kube.delete(CRD)
    eventually(lambda: kube.get(CRD) is None)


def test_slurm_waits_for_the_crd_and_the_operator_though_it_is_listed_first(site):
    assert site.push(stand_ins(site.name)).state is State.APPLYING
    site.until("Deployment/sunk-operator to roll out")
    assert site.get("ConfigMap", "slurm-config") is None

    site.roll_out(site.operator)
    site.until("StatefulSet/slurm-slurmctld to roll out")
    assert site.get("StandInCluster", "slurm", "fixtures.slurmcd.io/v1")["spec"] == {"controllers": 1}


def test_a_chart_that_fails_its_late_dry_run_is_not_written_at_all(site):
    site.push(stand_ins(site.name, {"controller": {"replicas": 2}}))
    status = eventually(lambda: (status := site.again()).state is State.DEGRADED and status)
    assert ids(status) == ["object-refused"]
    assert site.get("ConfigMap", "slurm-config") is None


def test_an_operator_that_never_rolls_out_stops_the_slurm_chart(site):
    site.push(stand_ins(site.name))
    site.until("Deployment/sunk-operator to roll out")
    stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    site.set_status(site.operator, conditions=[stuck])
    assert ids(site.again()) == ["chart-unhealthy"]
    assert site.get("ConfigMap", "slurm-config") is None


def test_a_helm_release_is_adopted_with_nothing_recreated(site, tools):
    for release, namespace in (("sunk", f"{site.name}-op"), ("slurm", site.name)):
        chart = CHARTS / f"stand-in-{release}"
        subprocess.run(
            [tools.helm, "install", release, chart, "-n", namespace, "--create-namespace"], check=True
        )
    sets = [Ref("apps/v1", "StatefulSet", site.name, f"slurm-{each}") for each in ("slurmctld", "slurmd")]
    refs = [site.operator, *sets, Ref("v1", "Secret", site.name, "slurm-key")]
    for ref in refs[:3]:
        site.roll_out(ref)

    def essence():
        return [
            (each["metadata"]["uid"], each.get("spec"), each.get("data")) for each in map(site.kube.get, refs)
        ]

    before = essence()
    site.push(stand_ins(site.name))
    site.until("a container called slurmctld")
    assert essence() == before
    assert {site.kube.get(ref)["metadata"]["labels"]["slurmcd.io/cluster"] for ref in refs} == {site.name}


def install(site, tools, tmp_path, files):
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    subprocess.run(
        [tools.helm, "install", "app", tmp_path / "app", "-n", site.name, "--create-namespace"], check=True
    )


def test_a_release_is_not_upgraded_by_the_commit_that_adopts_it(site, tools, tmp_path):
    labelled = template("ConfigMap", "a", "  labels: {helm.sh/chart: app-%s}")
    install(site, tools, tmp_path, one_chart(labelled % "1.0.0"))
    status = site.push(one_chart(labelled % "2.0.0"))
    assert (status.state, ids(status)) == (State.HELD, ["adoption-upgrades"])
    assert site.push(one_chart(labelled % "1.0.0")).state is State.LIVE
    assert site.push(one_chart(labelled % "2.0.0")).state is State.LIVE


def test_a_field_that_helm_wrote_goes_when_the_chart_drops_it(site, tools, tmp_path):
    install(site, tools, tmp_path, one_chart(SETTINGS))
    assert ids(site.push(one_chart(SETTINGS, name="another"))) == ["object-claimed"]
    assert site.push(one_chart(SETTINGS)).state is State.LIVE
    site.push(one_chart(SETTINGS.replace(", b: '2'", "")))
    assert site.get("ConfigMap", "settings")["data"] == {"a": "1"}


def test_a_generated_secret_is_made_once_and_shown_nowhere(site, monkeypatch):
    site.push(one_chart(SECRET))
    password = site.get("Secret", "made-up")["data"]["password"]
    assert len(base64.b64decode(password)) == 20

    site.forget_everything()
    writes = record_writes(monkeypatch)
    assert site.again().state is State.LIVE
    assert [path for _, path in writes if "/secrets" in path] == []

    status = site.push(one_chart(SECRET.replace("user: me", "user: you")))
    assert site.get("Secret", "made-up")["data"] == {"password": password, "user": "eW91"}
    assert password not in str(status)


def test_a_resync_runs_no_helm(site, monkeypatch):
    site.push(one_chart(SECRET))
    monkeypatch.setattr(program.shutil, "which", lambda name: None)
    assert site.again().state is State.LIVE
    status = site.push(one_chart(SECRET, SETTINGS))
    assert status.state is State.DEGRADED
    assert "needs helm" in status.message


def test_a_hook_that_must_run_is_refused_by_name_until_it_is_skipped(site):
    hooks = [
        template("Job", "migrate", JOB, "{helm.sh/hook: pre-upgrade}", "batch/v1"),
        template("Job", "tidy", JOB, "{helm.sh/hook: pre-delete}", "batch/v1"),
        template("ConfigMap", "early", "", "{helm.sh/hook: pre-install}"),
    ]
    status = site.push(one_chart(*hooks))
    assert (status.state, ids(status)) == (State.REJECTED, ["hook-refused"])
    assert "Job/migrate" in status.findings[0].message

    assert site.push(one_chart(*hooks, skipHooks=["migrate"])).state is State.LIVE
    assert site.get("ConfigMap", "early")
    assert site.kube.list("batch/v1", "Job", site.name) == []


def test_what_a_chart_drops_is_pruned_unless_it_is_marked_to_keep(site):
    site.push(
        one_chart(*MORE, SETTINGS, template("ConfigMap", "kept", "", "{helm.sh/resource-policy: keep}"))
    )
    assert site.push(one_chart(*MORE)).state is State.LIVE
    assert site.get("ConfigMap", "settings") is None
    assert site.get("ConfigMap", "kept")


def test_a_chart_that_turns_out_unhealthy_is_rolled_back(site):
    site.push(one_chart(*MORE, SETTINGS))
    pods = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}"
    app = template(
        "Deployment",
        "app",
        f"spec: {{selector: {{matchLabels: {{a: b}}}}, template: {pods} }}",
        api="apps/v1",
    )
    site.push(one_chart(*MORE, SETTINGS.replace("'1'", "'9'"), app))
    stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    site.set_status(Ref("apps/v1", "Deployment", site.name, "app"), conditions=[stuck])
    status = site.again()
    assert (status.state, ids(status)) == (State.ROLLED_BACK, ["chart-unhealthy"])
    assert site.get("ConfigMap", "settings")["data"]["a"] == "1"
    assert site.get("Deployment", "app", "apps/v1") is None


def test_a_pod_comes_in_one_commit_with_what_admission_looks_up_for_it(site):
    priority = Ref("scheduling.k8s.io/v1", "PriorityClass", "", site.name)
    pod = template(
        "Pod", "one", f"spec: {{priorityClassName: {site.name}, containers: [{{name: a, image: a}}]}}"
    )
    site.push(one_chart(SETTINGS))
    assert ids(site.push(one_chart(SETTINGS, pod))) == ["object-refused"]
    try:
        site.push(one_chart(SETTINGS, pod, template("PriorityClass", site.name, "value: 7", api=priority[0])))
        made = eventually(
            lambda: site.again() and site.get("Pod", "one"), explain=lambda: site.again().message
        )
    finally:
        site.kube.delete(priority)
    assert made["spec"]["priority"] == 7
