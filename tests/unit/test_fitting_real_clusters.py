"""What real clusters have and the lab lacks: AppArmor, runtime classes, other domains, pull secrets."""

import subprocess

import pytest

from reconciler.candidate import candidate_of
from reconciler.preflight.pod import scratch_for
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.targets.native.additions import with_additions
from reconciler.workloads import layout
from tests.support.specs import load, places, refused

CPU = "compute: {nodes: {cpu: {enabled: true}}}"
UNCONFINED = {"type": "Unconfined"}


def workload(name, *layers, settings=""):
    _, rendered = candidate_of(load(CPU, *layers, settings=settings)).accepted()
    return next(
        each for each in rendered.objects if (each["kind"], each["metadata"]["name"]) == ("StatefulSet", name)
    )


def pod_of(stateful_set):
    return stateful_set["spec"]["template"]["spec"]


def applied(wanted, live=None, *, image="slurmctld:1", knows_profiles=True):
    return with_additions(wanted, live, image, lambda: knows_profiles)


def profile(stateful_set):
    return pod_of(stateful_set)["containers"][0]["securityContext"].get("appArmorProfile")


def images(stateful_set):
    return {each["name"]: each["image"] for each in pod_of(stateful_set)["containers"][1:]}


def test_a_worker_that_may_mount_is_unconfined_from_its_next_roll_on():
    old, rolled = workload("demo-cpu"), workload("demo-cpu", "compute: {labels: {a: b}}")
    assert profile(old) is None
    assert profile(applied(old)) == UNCONFINED
    assert applied(old, live=old) == old
    assert profile(applied(rolled, live=old)) == UNCONFINED
    assert applied(rolled, live=applied(rolled), knows_profiles=False) == applied(rolled)
    assert applied(old, knows_profiles=False) == old


@pytest.mark.parametrize(
    "values",
    [
        "compute: {securityContext: {appArmorProfile: {type: RuntimeDefault}}}",
        "compute: {nodes: {cpu: {podSecurityContext: {appArmorProfile: {type: RuntimeDefault}}}}}",
        "compute: {annotations: {container.apparmor.security.beta.kubernetes.io/slurmd: runtime/default}}",
        "compute: {securityContext: {capabilities: {add: [SYS_NICE]}}}",
        "compute: {securityContext: {privileged: true}}",
    ],
)
def test_a_profile_of_the_users_stands_and_a_worker_that_needs_none_gets_none(values):
    wanted = workload("demo-cpu", values)
    assert applied(wanted) == wanted


def test_a_slurmdbd_with_an_image_of_its_own_gets_the_controllers_sacctmgr_and_keeps_that_one():
    wanted = workload("demo-accounting")
    assert images(applied(wanted)) == {"sacctmgr": "slurmctld:1"}
    assert applied(wanted, live=applied(wanted), image="slurmctld:2") == applied(wanted)
    assert applied(wanted, live=wanted) == wanted
    assert applied(wanted, image=pod_of(wanted)["containers"][0]["image"]) == wanted


def test_a_runtime_class_reaches_the_pod_through_a_shared_definition():
    values = "compute: {nodes: {nvidia: {runtimeClassName: nvidia}, cpu: {definitions: [nvidia]}}}"
    assert pod_of(workload("demo-cpu", values))["runtimeClassName"] == "nvidia"


def test_the_search_domains_end_in_the_clusters_own():
    values = "slurmCluster: {spec: {dnsConfig: {additionalSearches: [tools, example.com]}}}"
    pod = pod_of(workload("demo-cpu", values, settings="clusterDomain: k8s.example."))
    assert pod["dnsConfig"]["searches"] == [
        "demo-nodes.demo.svc.k8s.example",
        "tools.svc.k8s.example",
        "example.com",
    ]


@pytest.mark.parametrize("domain", ["Cluster.Local", "a..b", ".local", "a b"])
def test_a_domain_that_is_none_is_refused_at_its_line(domain):
    assert places(refused(settings=f"\nclusterDomain: '{domain}'")) == [("bad-name", "cluster.yaml", 2)]


def test_the_scratch_pod_has_every_pods_pull_secrets_or_else_looks_to_its_account():
    pods = [
        {"imagePullSecrets": [{"name": "b"}, {"name": "a"}], "serviceAccountName": "unused"},
        {"serviceAccountName": "workers"},
        {},
    ]
    rendered = Rendered(
        objects=[],
        files={},
        controller_pod={"imagePullSecrets": [{"name": "a"}]},
        workers=[WorkerSet(name="set", image="image", conf="", pod=each) for each in pods],
    )
    scratch = scratch_for("demo", "demo", rendered)
    assert scratch.pod["spec"]["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]
    assert scratch.accounts == ["default", "workers"]


def test_files_whose_names_come_to_one_key_both_arrive_or_are_both_named():
    script = "#!/bin/sh\n"
    files = {"files/prolog.d/a.sh": f"{script}: 1\n", "files/prolog-a.sh": f"{script}: 2\n"}
    _, rendered = candidate_of(load(files=files | {"files/x/a.sh": f"{script}: 3\n"})).accepted()
    [data] = [each["data"] for each in rendered.objects if each["metadata"]["name"] == "demo-config"]
    assert {f"{script}: {number}\n" for number in (1, 2, 3)} <= {*data.values()}

    found = candidate_of(
        load("accounting: {enabled: false}", settings="target: slinky", files=files)
    ).findings
    [clash] = [f"{each.file} {each.message}" for each in found if each.id == "file-given-twice"]
    assert [path for path in files if path not in clash] == []


GPUS = "compute: {nodes: {cpu: {gresGpu: 'h100:8', skuCpu: %d, config: {Weight: 3%s}}}}"
MACHINE = "CPUs=16 Boards=1 SocketsPerBoard=2 CoresPerSocket=4 ThreadsPerCore=2"


def test_a_gpu_worker_keeps_its_machines_layout_from_its_next_roll_on_unless_one_is_given():
    def keeps(wanted, live=None):
        return "slurmd -C" in str(pod_of(applied(wanted, live))["containers"][0]["command"])

    old, rolled = workload("demo-cpu", GPUS % (8, "")), workload("demo-cpu", GPUS % (9, ""))
    assert [keeps(old), keeps(old, old), keeps(rolled, old), keeps(old, applied(old))] == [
        True,
        False,
        True,
        True,
    ]
    assert not keeps(workload("demo-cpu", GPUS % (8, ", Sockets: 2")))
    assert not keeps(workload("demo-cpu", "compute: {nodes: {cpu: {skuCpu: 8}}}"))


@pytest.mark.parametrize(
    ("cpus", "size"),
    [(12, f"{MACHINE} CoreSpecCount=2"), (11, f"{MACHINE} CoreSpecCount=2"), (16, MACHINE), (17, "CPUs=17")],
)
def test_the_whole_cores_past_its_count_are_set_aside(cpus, size, tmp_path):
    worker = pod_of(applied(workload("demo-cpu", GPUS % (cpus, ""))))["containers"][0]
    script = worker["command"][2].replace(layout.DEFINITION, str(tmp_path / "definition"))
    shown = f"slurmd() {{ echo NodeName=a {MACHINE} RealMemory=9; echo UpTime=1; }}"
    env = {each["name"]: each.get("value", "") for each in worker["env"]}
    said = subprocess.check_output(
        ["sh", "-c", f"{shown}\n{script}", "-", "printenv", "SLURMCD_NODE"], env=env
    )
    assert said.decode() == f"Features=cpu Gres=gpu:h100:8 {size} Weight=3\n"
