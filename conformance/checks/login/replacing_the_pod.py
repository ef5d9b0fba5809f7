from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, ssh
from conformance.suite.check import check, control


@check(
    "login-restart-waits-for-srun",
    "A change to a login pod MUST wait for the srun that runs in it, and the new pod have the same host key.",
    on=WHOLE,
)
def restart_waits_for_srun(cluster: Reconciled) -> None:
    pod = f"{cluster.name}-login-0"
    declare(cluster, "cy", 2003)
    cluster.deploy()
    ssh(cluster, "cy", "srun --job-name=attached sleep 3600 >/dev/null 2>&1 </dev/null &")
    job = cluster.eventually(lambda: cluster.sh("squeue -h -n attached -t running -o %i"), "srun's job")
    before = cluster.incarnations()[pod]

    revision = cluster.push(values={"login": {"sshdConfig": {"SetEnv": "SITE=new"}}})

    cluster.eventually(lambda: "srun and salloc" in str(cluster.status()), "the pass to wait for srun")
    assert (cluster.jobs()[job], cluster.incarnations()[pod]) == ("RUNNING", before)
    cluster.sh(f"scancel {job}")
    assert cluster.settled(revision).state == "Live"
    cluster.eventually(lambda: ssh(cluster, "cy", "echo $SITE") == "new", "ssh to trust the new pod")


@control("login-job-ends-with-its-srun", "A job MUST end when its srun is stopped.", on=WHOLE)
def job_ends_with_its_srun(cluster: Reconciled) -> None:
    pod = f"{cluster.name}-login-0"
    pid = cluster.sh("srun --job-name=stopped sleep 3600 >/dev/null 2>&1 & echo $!", pod)
    job = cluster.eventually(lambda: cluster.sh("squeue -h -n stopped -t running -o %i"), "srun's job")

    cluster.sh(f"kill {pid}", pod)

    cluster.eventually(lambda: cluster.jobs()[job] != "RUNNING", "the job to end")
