"""They need cgroup v2, so this cluster borrows the node of the OOM scenario."""

from pathlib import Path

import yaml

from conformance.checks.oom.workers import CONTAINED, ON_CGROUP_V2
from conformance.subjects import whole
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

_RACK = {f"ib.coreweave.cloud/{level}": "a" for level in ("fabric", "superpod", "leafgroup")}
_LOGIN_MIB = 96


def _with_defaults(cluster: Reconciled, beside: Reconciled) -> None:
    values = yaml.safe_load((beside.spec / "values.yaml").read_text(encoding="utf-8"))
    model = values["compute"]["nodes"][CONTAINED]
    place = {key: model[key] for key in ("affinity", "tolerations") if key in model}
    whole.turn_everything_on(cluster)
    cluster.values(
        slurmConfig=None,
        compute={"securityContext": None, "nodes": {"cpu": {"replicas": 1, "labels": _RACK, **place}}},
        login={"common": {"pod": {**place, "resources": {"limits": {"memory": f"{_LOGIN_MIB}Mi"}}}}},
        rest=None,
    )
    cluster.edit("cluster.yaml", {"accounts": {"physics": {}}})


@check(
    "defaults-run-a-job",
    "SUNK's defaults MUST boot and run a user's job, with cgroups, accounting enforcement, JWT, a topology "
    "and a login pod that outlives a session's OOM kill.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def run_a_job(cluster: Reconciled, tmp_path: Path) -> None:
    whole.require_every_program(cluster.settings)
    with Reconciled(tmp_path, "defaults", cluster.settings) as stock:
        _with_defaults(stock, cluster)
        stock.deploy()
        whole.declare(stock, "ada", 2001)
        stock.deploy()

        live = stock.config()
        assert (live["ProctrackType"], live["AuthAltTypes"]) == ("proctrack/cgroup", "auth/jwt")
        assert live["AccountingStorageEnforce"] == "associations,limits,qos"
        assert "SwitchName=" in stock.sh("scontrol show topology")
        assert stock.sh("scontrol token").startswith("SLURM_JWT=")
        said = whole.ssh(stock, "ada", "srun cat /proc/self/cgroup")
        assert "/step_0/user/task_0" in said, said

        pods = stock.incarnations()
        hog = f"dd if=/dev/zero of=/dev/null bs={2 * _LOGIN_MIB}M count=1 iflag=fullblock; echo $?"
        assert whole.ssh(stock, "ada", f"exec 2>/dev/null; {hog}") == "137"
        assert whole.ssh(stock, "ada", "cat /proc/self/oom_score_adj") == "1000"
        assert stock.incarnations() == pods


@control(
    "defaults-stop-plain-slurm",
    "Plain Slurm MUST exit on a default that slurmcd leaves out, TaskPluginParam=SlurmdSpecOverride.",
)
def stop_plain_slurm(plain: Plain) -> None:
    plain.start()
    plain.stop("slurmctld")

    plain.mount("TaskPluginParam=SlurmdSpecOverride")
    plain.spawn("slurmctld")

    plain.must_die_of("slurmctld", "TaskPluginParam")
