from conformance.checks.fallback.broken import (
    must_be_rejected,
    must_fall_back_silently,
)
from conformance.checks.reconfigure.scenarios import RESTARTING
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from conformance.suite.needs import Need
from reconciler.workloads import layout

_FAULT = "MaxJobCount=20000 Prolog=/bin/true"


@check(
    "fallback-restart-under-rejected-commit",
    "A controller pod replaced while the newest commit is broken MUST come back on the last good config.",
    on=RESTARTING,
)
def restart_under_rejected_commit(cluster: Reconciled) -> None:
    job, old, pod = start_witness(cluster), cluster.config()["MaxArraySize"], f"{cluster.name}-controller-0"
    before = cluster.incarnations()[pod]
    must_be_rejected(cluster, _FAULT)

    cluster.kubectl("delete", "pod", pod, "--wait=false")
    _await_restart(cluster, pod, before)

    assert cluster.config()["MaxArraySize"] == old
    assert has_survived(cluster, job)


@check(
    "fallback-restart-on-broken-file",
    "A controller that restarts on a broken slurm.conf MUST come up on the last good config, and say so.",
    on=RESTARTING,
    needs=[Need.ENTRYPOINTS],
)
def restart_on_broken_file(cluster: Reconciled) -> None:
    job, pod = start_witness(cluster), f"{cluster.name}-controller-0"
    before = cluster.incarnations()[pod]

    cluster.sh(f"echo '{_FAULT}' >>/etc/slurm/slurm.conf && kill $(cat {layout.RUN}/slurmctld.pid)")
    _await_restart(cluster, pod, before)

    def is_reported() -> bool:
        status = cluster.status()
        return status is not None and "started-on-last-good" in [each.id for each in status.findings]

    cluster.eventually(is_reported, "the fallback to be reported")
    assert cluster.config()["MaxJobCount"] == "10000"
    assert has_survived(cluster, job)


def _await_restart(cluster: Reconciled, pod: str, before: object) -> None:
    cluster.eventually(lambda: cluster.incarnations().get(pod, before) != before, "a new container", 300)
    ping = f"[ ! -d {layout.RUN} -o -e {layout.RUN}/booted ] && scontrol ping"
    cluster.eventually(lambda: "UP" in cluster.sh(ping, check=False), "slurmctld to answer", 300)


@control(
    "fallback-sidecar-cannot-restart",
    "A controller that the polling sidecar has left on an old config MUST fail at its next restart.",
)
def sidecar_cannot_restart(plain: Plain) -> None:
    must_fall_back_silently(plain, _FAULT)

    plain.stop("slurmctld")
    plain.spawn("slurmctld")

    plain.must_die_of("slurmctld", "Parse error")
