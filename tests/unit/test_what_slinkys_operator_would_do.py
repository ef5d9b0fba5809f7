"""What a write to one of Slinky's resources leads to, and the order in which the writes are made."""

import pytest

from reconciler.kube.ref import Ref
from reconciler.kube.write import Write, gitops_owner
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky import applying, resources

OLD, NEW = {"image": "old"}, {"image": "new"}


def of(kind, status=None, metadata=None, **spec):
    metadata = {"name": kind.lower(), "namespace": "lab", "generation": 2} | (metadata or {})
    return {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec, "status": status or {}}


def plain(kind, name, **data):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "lab"}, "data": data}


def write(live, wanted):
    if live is None:
        return Write("created", wanted, None)
    return Write("unchanged", wanted, live) if live == wanted else Write("configured", wanted, live, ("x",))


def edit(kind, before, after):
    return write(of(kind, **before), of(kind, **before | after))


def restarted(*writes):
    return {each.ref.kind: causes for each, causes in resources.restarts(writes)}


def managed_by(manager, field, **more):
    return {"managedFields": [{"manager": manager, "fieldsV1": {"f:spec": {f"f:{field}": {}}}, **more}]}


@pytest.mark.parametrize(
    ("kind", "before", "after", "causes"),
    [
        ("NodeSet", {"slurmd": OLD}, {"slurmd": NEW}, ["slurmd"]),
        ("NodeSet", {}, {"extraConf": "Weight=2"}, ["extraConf"]),
        ("NodeSet", {}, {"replicas": 9, "partition": {"enabled": True}}, None),
        ("NodeSet", {}, {"ssh": {"enabled": False}, "template": {"metadata": {}}}, None),
        ("NodeSet", {}, {"metadata": {"labels": {"a": "b"}}}, None),
        ("RestApi", {}, {"metadata": {"labels": {"a": "b"}}}, ["metadata"]),
        ("Accounting", {}, {"extraConf": "ArchiveJobs=yes"}, ["extraConf"]),
        ("Controller", {"inplaceReconfigure": True}, {"extraConf": "KillWait=9"}, None),
        ("Controller", {"inplaceReconfigure": False}, {"extraConf": "KillWait=9"}, ["slurm.conf"]),
        ("Controller", {"inplaceReconfigure": True}, {"reconfigure": NEW}, ["reconfigure"]),
        ("Controller", {"inplaceReconfigure": False}, {"reconfigure": NEW}, None),
    ],
    ids=str,
)
def test_which_changes_replace_pods(kind, before, after, causes):
    assert restarted(edit(kind, before, after)).get(kind) == causes


def test_a_controller_with_no_sidecar_restarts_for_a_new_set_or_script_and_not_for_a_scripts_text():
    same = edit("Controller", {"inplaceReconfigure": False, "prologScriptRefs": [{"name": "p"}]}, {})
    scripts = plain("ConfigMap", "p", a="1")
    assert restarted(same, write(None, of("NodeSet"))) == {"Controller": ["slurm.conf"]}
    assert restarted(same, write(scripts, plain("ConfigMap", "p", b="1"))) == {"Controller": ["slurm.conf"]}
    assert restarted(same, write(scripts, plain("ConfigMap", "p", a="2"))) == {}


def test_a_login_set_restarts_for_its_own_sssd_conf():
    same = edit("LoginSet", {"sssdConfRef": {"name": "ours"}}, {})
    ours, other = (
        write(plain("Secret", name, a="1"), plain("Secret", name, a="2")) for name in ("ours", "x")
    )
    assert (restarted(same, ours), restarted(same, other)) == ({"LoginSet": ["Secret/ours"]}, {})


@pytest.mark.parametrize(
    ("manager", "wanted", "replicas"),
    [
        ("kubectl", {"replicas": 6}, 6),
        ("kubectl", {"replicas": 2}, 4),
        ("kubectl", {}, 4),
        ("keda", {"replicas": 6}, None),
    ],
)
def test_a_write_never_shrinks_a_set_and_leaves_an_autoscalers_count_alone(manager, wanted, replicas):
    live = of("NodeSet", metadata=managed_by(manager, "replicas", subresource="scale"), replicas=4)
    assert resources.kept_from_operator(of("NodeSet", **wanted), live)["spec"].get("replicas") == replicas


@pytest.mark.parametrize(
    ("image", "strategy", "seen", "updated", "written"),
    [
        (OLD, "RollingUpdate", 2, 4, "OnDelete"),
        (NEW, "OnDelete", 1, 4, "OnDelete"),
        (NEW, "OnDelete", 2, 3, "OnDelete"),
        (NEW, "OnDelete", 2, 4, "RollingUpdate"),
        (NEW, "RollingUpdate", 2, 3, "OnDelete"),
        (NEW, "RollingUpdate", 1, 4, "RollingUpdate"),
    ],
    ids=["about to roll", "not yet seen", "half way", "done", "begun by the operator", "handed back"],
)
def test_the_operator_is_kept_from_rolling_until_every_pod_is_new(image, strategy, seen, updated, written):
    status = {"observedGeneration": seen, "replicas": 4, "updatedReplicas": updated}
    live = of("NodeSet", status, slurmd=image, updateStrategy={"type": strategy})
    assert resources.strategy_of(resources.kept_from_operator(of("NodeSet", slurmd=NEW), live)) == written


@pytest.mark.parametrize(
    ("before", "after", "removes"),
    [
        ({}, {"scalingMode": "DaemonSet"}, True),
        ({"scalingMode": "DaemonSet"}, {"template": {"spec": {"nodeSelector": {"a": "b"}}}}, True),
        ({"scalingMode": "DaemonSet"}, {"slurmd": NEW}, False),
        ({}, {"template": {"spec": {"nodeSelector": {"a": "b"}}}}, False),
        ({"updateStrategy": {"type": "ScheduledUpdate"}}, {"slurmd": NEW}, True),
        ({"updateStrategy": {"type": "ScheduledUpdate"}}, {"replicas": 9}, False),
    ],
    ids=str,
)
def test_where_the_operator_cannot_be_kept_from_removing_pods(before, after, removes):
    assert resources.operator_removes_pods(edit("NodeSet", before, after)) == removes


def test_a_roll_that_is_handed_to_the_operators_schedule_has_it_remove_pods():
    half_way = {"status": {"observedGeneration": 2, "replicas": 4, "updatedReplicas": 3}}
    assert resources.operator_removes_pods(
        edit("NodeSet", half_way, {"updateStrategy": {"type": "ScheduledUpdate"}})
    )


@pytest.mark.parametrize(
    ("persistence", "after", "words"),
    [
        ({"enabled": True}, {"slurmctld": NEW}, ""),
        ({"enabled": False}, {"extraConf": "KillWait=9"}, ""),
        ({"enabled": False}, {"slurmctld": NEW}, "would restart"),
        (
            {"enabled": True},
            {"persistence": {"existingClaim": "x"}},
            "would get another volume for its state",
        ),
    ],
)
def test_when_slurmctld_would_lose_its_state(persistence, after, words):
    loss = resources.state_loss([edit("Controller", {"persistence": persistence}, after)])
    assert loss.partition(",")[0] == words


def test_the_effects_name_a_shrink_that_the_write_itself_puts_off():
    live, wanted = of("NodeSet", replicas=4), of("NodeSet", replicas=1)
    effects = resources.effects([wanted], [write(live, resources.kept_from_operator(wanted, live))])
    assert [*effects] == [(Ref.of(live), "nodeset shrinks to 1, once the other workers have drained")]


def test_slurmdbd_is_written_first_then_the_controller_after_what_it_names_and_then_its_clients():
    writes = [
        *(edit(kind, {}, {}) for kind in ("RestApi", "Controller", "NodeSet", "Accounting", "LoginSet")),
        *(write(None, each) for each in (of("NodeSet"), plain("ConfigMap", "a"), plain("Secret", "b"))),
    ]
    assert [[each.ref.kind for each in stage] for stage in applying.stages(writes)] == [
        ["Accounting", "Secret"],
        ["NodeSet", "ConfigMap", "Controller"],
        ["RestApi", "NodeSet", "LoginSet"],
    ]


def test_a_first_start_leaves_out_the_qos_that_cannot_be_there_yet():
    lines = "PartitionName=a QOS=High AllowQos=normal,low MaxTime=5\n# QOS=old\nPriorityWeightQOS=9"
    both = [of("Controller", extraConf=lines), of("NodeSet", partition={"config": "DenyQos=x State=UP"})]
    assert applying.qos_named([*both, None]) == {"high", "low", "x"}
    controller, node_set = (
        applying.without_qos(write(None, each), {"low", "x"}).wanted["spec"] for each in both
    )
    assert controller["extraConf"].split() == [
        "PartitionName=a",
        "QOS=High",
        "MaxTime=5",
        "PriorityWeightQOS=9",
    ]
    assert node_set["partition"]["config"].split() == ["State=UP"]


@pytest.mark.parametrize(
    ("metadata", "field", "owner"),
    [
        (managed_by("argocd-controller", "extraConf"), "", "Argo CD"),
        (managed_by("helm-controller", "extraConf"), "extraConf", "Flux"),
        (managed_by("helm-controller", "slurmctld"), "extraConf", None),
        (managed_by("kustomize-controller", "replicas", subresource="status"), "", None),
        (managed_by("helm", "extraConf"), "", None),
    ],
)
def test_which_tool_would_set_a_write_back(metadata, field, owner):
    assert gitops_owner(of("Controller", metadata=metadata), field) == owner
