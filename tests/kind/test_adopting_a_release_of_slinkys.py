"""Taking over a release of Slinky's chart. Under the stand-in, its objects only look like Helm's."""

import pytest

import slurmcd
from conformance.driver import run
from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors
from tests.support.slinky import EXTRA_CONF, either_operator, install_as_if_by_helm, operated_cluster

pytestmark = pytest.mark.long


@either_operator
def cluster(request, lab, tmp_path_factory):
    with operated_cluster(request, lab, tmp_path_factory, "adopt", release=None) as cluster:
        cluster.begin(lab.image_for_slinky(), cluster.release, replicas=1)
        login = {"enabled": True, "replicas": 1, "login": cluster.image, "initconf": cluster.image}
        cluster.edit("values.yaml", {"loginsets": {"a": login}, "prologScripts": {"x": "#!/bin/sh\n"}})
        if cluster.slinky:
            options = ("--namespace", cluster.namespace, "--values", cluster.spec / "values.yaml")
            command = ("helm", "upgrade", "--install", cluster.helm_release, *cluster.slinky.chart("slurm"))
            # The webhook may not yet know of the ConfigMap that Helm has just made.
            cluster.eventually(lambda: "STATUS: deployed" in run(*command, *options, check=False), "Helm")
        else:
            install_as_if_by_helm(cluster.kube, *slurmcd.render(cluster.spec), cluster.helm_release)
        cluster.eventually(lambda: "idle" in cluster.sh("sinfo -h -o %t", check=False), "a worker")
        cluster.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=3m")
        cluster.job, cluster.as_installed = cluster.start_job(command=UNTIL_RELEASED), cluster.incarnations()
        yield cluster


@pytest.fixture(autouse=True)
def nothing_restarts(cluster):
    yield
    assert (cluster.incarnations(), cluster.jobs()[cluster.job]) == (cluster.as_installed, "RUNNING")


def test_a_managed_spec_changes_its_extra_conf(cluster, tmp_path):
    other = type(cluster)(tmp_path, f"{cluster.name}-m")
    made = other.slurmcd("import", "m", "--namespace", cluster.namespace, "--path", str(tmp_path / "made"))
    assert made.returncode == 0, made.stderr
    files = {name: (tmp_path / "made/m" / name).read_text() for name in ("cluster.yaml", "extra.conf")}
    try:
        other.deploy(files | {"values.yaml": None})
        other.deploy({"extra.conf": files["extra.conf"] + "KillWait=45\n"})
        assert cluster.config()["KillWait"] == "45 sec"

        refused = other.settled(other.push({"extra.conf": files["extra.conf"] + "JobSubmitPlugins=lua\n"}))
        assert (refused.state, errors(refused)[0].id) == (State.REJECTED, "slurm-refused")
        held = other.settled(
            other.push({"extra.conf": EXTRA_CONF + "PartitionName=new Nodes=ALL Default=YES\n"})
        )
        assert (held.state, errors(held)[0].id) == (State.HELD, "partition-in-use")
        other.deploy(files)
        other.git("rm", "-r", "clusters")
        other.push({"../../README": ""})
        other.eventually(lambda: other.status() is None, "the cluster to be let go")
    finally:
        other.stop_daemon()


def test_a_spec_that_names_no_release_is_told_which_is_there(cluster):
    cluster.edit("cluster.yaml", {"release": None})
    revision = cluster.push()
    cluster.start_daemon()

    [finding] = errors(cluster.settled(revision))
    assert (finding.id, f"`release: {cluster.helm_release}`" in finding.fix) == ("other-release", True)
    cluster.edit("cluster.yaml", {"release": cluster.helm_release})


def test_values_that_would_restart_a_pod_are_held(cluster):
    held = cluster.settled(
        cluster.push(values={"controller": {"podSpec": {"priorityClassName": "system-node-critical"}}})
    )

    assert (held.state, [each.id for each in errors(held)]) == (State.HELD, ["adoption-restarts"])
    cluster.edit("values.yaml", {"controller": {"podSpec": None}})


def test_the_values_that_it_has_are_live_and_so_is_a_change_after_them(cluster):
    cluster.deploy()
    managers = cluster.kubectl(
        "get", "controller", cluster.full_name, "--show-managed-fields", "-ojsonpath={..manager}"
    )
    assert "helm" not in managers.split()

    cluster.deploy(values={"controller": {"extraConf": f"{EXTRA_CONF}MaxJobCount=20000\n"}})
    assert cluster.config()["MaxJobCount"] == "20000"


def test_an_adopted_login_set_can_be_removed(cluster):
    cluster.deploy(values={"loginsets": None})

    cluster.eventually(lambda: not any("login" in name for name in cluster.incarnations()), "its pod to go")
    cluster.as_installed = {name: each for name, each in cluster.as_installed.items() if "login" not in name}
