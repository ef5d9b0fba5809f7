"""The helm target with real helm and real Slurm, on the stand-in charts."""

from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.state.status import State
from tests.support.charts import stand_ins, use_helm
from tests.support.clusters import errors, new_cluster


def test_a_value_goes_live_with_no_restart_and_no_commit_costs_the_job(
    lab, tools, tmp_path_factory, monkeypatch
):
    use_helm(monkeypatch, tools)
    with new_cluster(lab, tmp_path_factory, "helm") as cluster:

        def ask(script):
            return cluster.sh(script, pod="slurm-slurmctld-0", check=False)

        def held_for(values):
            status = cluster.settled(cluster.push(stand_ins(cluster.name, values)))
            assert status.state is State.HELD, status
            return [each.id for each in errors(status)]

        try:
            values = {"partitions": {"long": {"config": {"Nodes": "ALL"}}}}
            cluster.deploy(stand_ins(cluster.name, values))
            cluster.eventually(lambda: ask("sinfo -h -p long -o %T") == "idle", "the worker")
            ask("sbatch -p long -o /dev/null --wrap 'sleep 900'")
            cluster.eventually(lambda: ask("squeue -h -o %T") == "RUNNING", "the job")
            before = cluster.incarnations()

            values["slurmConfig"] = {"KillWait": 41}
            cluster.deploy(stand_ins(cluster.name, values))
            assert ask("scontrol show config | grep ^KillWait").endswith("= 41 sec")

            assert held_for(values | {"partitions": {}}) == ["partition-in-use"]
            assert held_for(values | {"compute": {"annotations": {"a": "b"}}}) == ["workers-would-restart"]

            # As from SUNK 8.0, the chart no longer holds slurm.conf. The test is its operator.
            values["slurmConfig"] = {"KillWait": 42}
            no_config = {"charts/stand-in-slurm/templates/config.yaml": None}
            revision = cluster.push(stand_ins(cluster.name, values) | no_config)
            cluster.eventually(lambda: "the operator to pass" in cluster.status().message, "the wait")
            kube, config = Clients().get(), Ref("v1", "ConfigMap", cluster.namespace, "slurm-config")
            text = kube.get(config)["data"]["slurm.conf"].replace("KillWait=41", "KillWait=42")
            kube.patch(config, {"data": {"slurm.conf": text}})
            assert cluster.settled(revision).state is State.LIVE
            assert ask("scontrol show config | grep ^KillWait").endswith("= 42 sec")

            assert ask("squeue -h -o %T") == "RUNNING"
            assert cluster.incarnations() == before
        finally:
            cluster.stop_daemon()
            cluster.kubectl(
                "delete",
                "--wait=false",
                "--ignore-not-found",
                f"namespace/{cluster.name}-op",
                "crd/standinclusters.fixtures.slurmcd.io",
            )
