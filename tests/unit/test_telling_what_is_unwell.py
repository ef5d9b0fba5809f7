"""Reading pods and nodes: whose fault a failure is, and whether it will pass."""

import pytest

from reconciler.kube import pods
from reconciler.kube.needs import needs_of
from reconciler.slurm.node import Node
from reconciler.slurm.sacctmgr import Entry
from reconciler.state.health import Health
from reconciler.state.status import State, Status
from reconciler.sync.report import thinned
from reconciler.sync.summary import entry_changes


def node(state, reason="", name="n"):
    return Node({"NodeName": name, "State": state, "Reason": reason})


@pytest.mark.parametrize("reason", ["ErrImagePull", "ImagePullBackOff"])
@pytest.mark.parametrize(
    ("said", "lasts"),
    [
        ('failed to resolve reference "r.example/a:1": r.example/a:1: not found', True),
        ("pull access denied, repository does not exist or may require authorization", True),
        ("unexpected status from HEAD request: 401 Unauthorized", True),
        ("dial tcp 192.0.2.1:443: i/o timeout", False),
        ("unexpected status from HEAD request: 429 Too Many Requests", False),
        ('Back-off pulling image "r.example/access-denied:1"', False),
    ],
)
def test_only_a_registrys_no_ends_the_wait_for_an_image(reason, said, lasts):
    status = {"name": "slurmd", "image": "a", "state": {"waiting": {"reason": reason, "message": said}}}
    pod = {"metadata": {"name": "p"}, "status": {"containerStatuses": [status]}}
    assert bool(pods.breakdown(pod)) == lasts
    assert said in pods.describe_wait(pod)


def test_a_pod_needs_all_that_it_names_but_what_is_optional():
    volumes = [
        {"name": "a", "secret": {"secretName": "s", "items": [{"key": "k", "path": "p"}]}},
        {"name": "b", "configMap": {"name": "maybe", "optional": True}},
        {"name": "c", "persistentVolumeClaim": {"claimName": "home"}},
        {"name": "d", "projected": {"sources": [{"configMap": {"name": "c"}}, {"downwardAPI": {}}]}},
        {"name": "e", "emptyDir": {}},
    ]
    env = [
        {"name": "A", "value": "1"},
        {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "b"}}},
    ]
    first = {"envFrom": [{"prefix": "X", "secretRef": {"name": "all"}}]}
    assert needs_of({"volumes": volumes, "initContainers": [first], "containers": [{"env": env}]}) == [
        ("Secret", "s", "k"),
        ("PersistentVolumeClaim", "home", ""),
        ("ConfigMap", "c", ""),
        ("Secret", "all", ""),
        ("ConfigMap", "c", "b"),
    ]


@pytest.mark.parametrize(
    ("state", "reason", "by_hand"),
    [
        ("DOWN+DYNAMIC_NORM", "fan [root@1767000000]", True),
        ("DOWN+NOT_RESPONDING", "ticket [12@x] open [ada@1767000000]", True),
        ("IDLE+DRAIN", "fan [root@1767000000]", False),
        ("DOWN", "Not responding [slurm@1767000000]", False),
        ("DOWN", "Not responding [root@1767000000]", False),
        ("DOWN", "job 7 was stuck in COMPLETING [root@1767000000]", False),
        ("DOWN", "slurm-operator: Pod is terminating [root@1767000000]", False),
    ],
)
def test_a_down_is_kept_only_if_a_person_meant_it_to_last(state, reason, by_hand):
    assert node(state, reason).is_down_by_hand == by_hand


def test_health_names_the_worst_nodes_first_and_survives_json():
    drained = [node("IDLE+DRAIN", "later [root@1]", f"d{n}") for n in range(60)]
    nodes = [*drained, node("MIXED"), node("FUTURE"), node("DOWN+DRAIN", "password=hunter2 [root@1]", "x")]
    health = Health.of(nodes, "none")
    assert str(health) == "controller up; nodes: 1 up, 60 drained, 1 down"
    assert [(each.name, each.state) for each in health.unavailable[:2]] == [("x", "down"), ("d0", "drained")]
    assert (len(health.unavailable), health.unavailable[1].reason) == (50, "later")
    status = Status(name="a", namespace="a", state=State.LIVE, desired_revision="1", health=health)
    assert Status.from_json(status.to_json()) == status
    assert "hunter2" not in str(status.to_json())


def test_a_change_to_accounting_shows_each_limit_before_and_after():
    old = [
        Entry("qos", "high", options={"Priority": "10", "MaxWall": "60"}),
        Entry("account", "physics", "root"),
        Entry("user", "ada", "physics", {"MaxJobs": "2"}, is_default=True),
        Entry("user", "bob", "physics"),
    ]
    new = [
        Entry("qos", "high", options={"Priority": "20"}),
        Entry("account", "science", "root", {"Fairshare": "5"}),
        Entry("account", "physics", "science"),
        Entry("user", "ada", "physics", {"MaxJobs": "4"}),
    ]
    assert [*entry_changes(old, new)] == [
        "Parent of account physics: root -> science",
        "account science: added (Fairshare=5)",
        "MaxWall of QoS high: 60 -> (unset)",
        "Priority of QoS high: 10 -> 20",
        "Default of user ada in account physics: yes -> (unset)",
        "MaxJobs of user ada in account physics: 2 -> 4",
        "user bob in account physics: removed",
    ]
    assert [*entry_changes(new, new)] == []


def test_a_worker_whose_pod_is_not_running_is_not_up_though_slurm_has_yet_to_miss_it():
    nodes = [Node({"NodeName": name, "State": "IDLE"}) for name in "ab"]
    assert str(Health.of(nodes, "none", {"b"})) == "controller up; nodes: 1 up, 1 unresponsive"


def test_one_commits_ups_and_downs_push_neither_an_approval_nor_other_commits_out_of_the_history():
    def entry(revision, state, **more):
        return Status(
            name="a", namespace="a", state=state, desired_revision=revision, live_revision=None, **more
        )

    history = [entry("b", State.LIVE, approved_by="ada"), entry("b", State.HELD), entry("a", State.LIVE)]
    for number in range(100):
        history = thinned([entry("c", State.DEGRADED if number % 2 else State.LIVE), *history])

    assert len(history) == 30
    assert [(each.desired_revision, each.approved_by) for each in history[-2:]] == [("b", "ada"), ("a", "")]


@pytest.mark.parametrize(("reason", "lasts"), [("Unschedulable", True), ("SchedulerError", False)])
def test_a_binding_that_failed_is_told_but_is_no_lack_of_machines(reason, lasts):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": "denied"}
    pod = {"metadata": {"name": "a"}, "status": {"conditions": [condition]}}

    assert (bool(pods.unschedulable(pod)), pods.describe_wait(pod)) == (lasts, "pod a: denied")
