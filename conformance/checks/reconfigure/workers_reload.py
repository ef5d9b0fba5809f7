from conformance.checks.oom.workers import CONTAINED, MODEST, ON_CGROUP_V2
from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from conformance.suite.needs import Need

# slurmd itself runs TaskProlog, so a task has the variable only if its worker has the new config.
_SCRIPT = "#!/bin/sh\necho export CONFIG=new\n"
_LINE = "TaskProlog=/etc/slurm/mark.sh\n"
_ASK = "sh -c 'echo ${CONFIG:-old}'"


@check(
    "reconfigure-workers-reload",
    "Every worker MUST run the new config and have its scripts when the commit is Live, with no restart.",
    on=TWO_WORKERS,
    needs=[Need.WORKER_FILES],
)
def workers_reload(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    assert cluster.sh(f"srun -N2 {_ASK}").split() == ["old", "old"]

    cluster.deploy({"extra.conf": _LINE, "files/mark.sh": _SCRIPT})

    assert cluster.sh(f"srun -N2 {_ASK}").split() == ["new", "new"]
    assert cluster.incarnations() == pods


@check(
    "reconfigure-workers-reload-on-cgroup-v2",
    "A worker with Slurm's cgroup v2 plugin MUST reload at commit after commit, keep its running job, and "
    "start later ones beside it.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def workers_reload_on_cgroup_v2(cluster: Reconciled) -> None:
    options = f"--partition={CONTAINED} --mem={MODEST}"

    def home_of_jobs() -> str:
        home, found, _ = cluster.sh(f"srun {options} cat /proc/self/cgroup").partition("slurmstepd.scope/")
        assert found, home
        return home

    witness, home = start_witness(cluster, options), home_of_jobs()

    # Left to itself, slurmd 24.11 gets through the first.
    for size in (2001, 2002):
        cluster.deploy(values={"slurmConfig": {"MaxArraySize": size}})

    assert home_of_jobs() == home
    assert has_survived(cluster, witness)


@control(
    "reconfigure-untold-worker-stays-stale",
    "A worker that is not told to reload MUST keep its old config, while the controller shows the new one.",
)
def untold_worker_stays_stale(plain: Plain) -> None:
    plain.start()

    plain.mount(_LINE, {"mark.sh": _SCRIPT})
    plain.sh("chmod 755 /etc/slurm/mark.sh")
    plain.restart_controller()

    assert plain.config()["TaskProlog"] == "/etc/slurm/mark.sh"
    assert plain.sh(f"srun {_ASK}") == "old"
