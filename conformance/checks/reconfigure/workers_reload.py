from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

# slurmd itself runs TaskProlog, so a task has the variable only if its worker has the new config.
_SCRIPT = "#!/bin/sh\necho export CONFIG=new\n"
_LINE = "TaskProlog=/etc/slurm/mark.sh\n"
_ASK = "sh -c 'echo ${CONFIG:-old}'"


@check(
    "reconfigure-workers-reload",
    "Every worker MUST run the new config and have its scripts when the commit is Live, with no restart.",
    on=TWO_WORKERS,
)
def workers_reload(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    assert cluster.sh(f"srun -N2 {_ASK}").split() == ["old", "old"]

    cluster.deploy({"extra.conf": _LINE, "files/mark.sh": _SCRIPT})

    assert cluster.sh(f"srun -N2 {_ASK}").split() == ["new", "new"]
    assert cluster.incarnations() == pods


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
