"""The slinky target from SUNK's values, with an operator that restarts slurmctld at each change."""

from conformance.driver import Cluster
from reconciler.kube.client import Clients
from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, node_set, release_job
from tests.support.slinky import either_operator, operated_cluster


def give_topology(cluster, switch):
    """As Topograph would."""
    metadata = {"name": "topograph", "namespace": cluster.namespace}
    data = {"topology.conf": f"SwitchName={switch} Nodes={cluster.name}-cpu-0\n"}
    return (
        Clients().get().apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    )


@either_operator
def cluster(request, lab, tmp_path_factory):
    """Slinky 1.2 as it is by default: no sidecar, and a restart at each change of slurm.conf."""
    with operated_cluster(request, lab, tmp_path_factory, "slinky", "--resync", "3", kind=Cluster) as cluster:
        image = {"repository": lab.image_for_slinky(), "tag": None}
        cluster.edit("values.yaml", {"slurmCluster": {"spec": {"slurmImage": image}}})
        give_topology(cluster, "first")
        cluster.edit("values.yaml", node_set(replicas=1))
        cluster.deploy(
            {
                "cluster.yaml": "target: slinky\n",
                "files/prolog.d/10-mark.sh": "#!/bin/sh\necho 1 >/tmp/mark\n",
            },
            {"controller": {"watch": {"enabled": False}, "etcConfigMap": "topograph"}},
        )
        yield cluster


def test_a_change_to_a_referenced_config_map_takes_effect_with_no_restart(cluster):
    pods, worker = cluster.incarnations(), f"{cluster.name}-cpu-0"

    cluster.deploy({"files/prolog.d/10-mark.sh": "#!/bin/sh\necho 2 >/tmp/mark\n"})
    job = cluster.submit(command="true")
    cluster.eventually(lambda: cluster.jobs()[job] == "COMPLETED", "the job to end")
    assert cluster.sh("cat /tmp/mark", pod=worker) == "2"

    written = give_topology(cluster, "second")["metadata"]["resourceVersion"]
    cluster.eventually(lambda: "second" in cluster.sh("scontrol show topology", check=False), "the topology")
    assert (
        cluster.kubectl("get", "configmap", "topograph", "-ojsonpath={.metadata.resourceVersion}") == written
    )
    assert cluster.incarnations() == pods


def test_a_change_of_slurm_conf_is_live_once_the_operator_has_restarted_slurmctld(cluster):
    job, before = cluster.start_job(command=UNTIL_RELEASED), cluster.incarnations()

    cluster.deploy({"extra.conf": "MaxJobCount=20000\n"})

    after = cluster.incarnations()
    assert cluster.config()["MaxJobCount"] == "20000"
    assert [name for name in before if before[name] != after[name]] == [f"{cluster.name}-controller-0"]
    release_job(cluster, job)


def test_the_replay_and_the_probe_work_under_the_operator(cluster):
    good, job = (cluster.spec / "extra.conf").read_text(), cluster.submit("--hold --mem=100")
    held = cluster.settled(cluster.push({"extra.conf": "MaxMemPerNode=90\nDefMemPerCPU=10\n"}))
    assert [each.id for each in errors(held)] == ["jobs-would-be-stranded"], cluster.diagnostics()
    cluster.sh(f"scancel {job}")
    cluster.deploy({"extra.conf": good})

    prolog = (cluster.spec / "files/prolog.d/10-mark.sh").read_text()
    failed = cluster.settled(cluster.push({"files/prolog.d/10-mark.sh": "#!/bin/sh\nexit 1\n"}))
    assert (failed.state, errors(failed)[0].id) == (State.ROLLED_BACK, "jobs-fail"), cluster.diagnostics()
    # A node that is resumed has a star until it next answers.
    assert cluster.sh("sinfo -h -p all -o %t").rstrip("*") == "idle"
    cluster.eventually(lambda: cluster.sh("sinfo -h -p all -o %t") == "idle", "the worker to answer")
    cluster.deploy({"files/prolog.d/10-mark.sh": prolog})


def test_a_controller_that_crashes_on_its_restart_is_rolled_back(cluster):
    good = (cluster.spec / "extra.conf").read_text()
    cluster.stop_daemon()
    revision = cluster.push({"extra.conf": "JobSubmitPlugins=lua\n"})
    cluster.start_daemon("--no-preflight")

    status = cluster.settled(revision)

    assert status.state is State.ROLLED_BACK, cluster.diagnostics()
    assert [(each.id, each.line) for each in errors(status)] == [("slurm-refused", 1)]
    assert cluster.config()["JobSubmitPlugins"] == "(null)"
    cluster.deploy({"extra.conf": good})


def test_workers_go_only_when_their_jobs_have_ended(cluster):
    job = cluster.start_job("--partition=all", UNTIL_RELEASED)
    revision = cluster.push(values=node_set(enabled=False))
    assert cluster.settled(revision).state is State.HELD

    cluster.slurmcd("approve", cluster.name, "--revision", revision)
    cluster.eventually(lambda: f"to drain, which runs job {job}" in cluster.status().message, "the drain")
    assert cluster.kubectl("get", "nodesets.slinky.slurm.net", "-oname")

    cluster.sh(f"touch /tmp/release-{job}", pod=f"{cluster.name}-cpu-0")
    cluster.reaches(State.LIVE, revision)
    assert not cluster.kubectl("get", "nodesets.slinky.slurm.net", "-oname")
