from conformance.checks.fallback.broken import (
    RUNNING,
    must_be_rejected,
    must_die_after_success,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

# The controller accepts both.
_BAD_PLUGIN = "TaskPlugin=task/nope"
_MISSING_SCRIPT = "Prolog=/opt/absent/prolog.sh"


@check(
    "fallback-bad-worker-plugin",
    "A plugin that only workers load MUST be Rejected at its line if it does not exist.",
    on=RUNNING,
)
def bad_worker_plugin(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _BAD_PLUGIN)


@check(
    "fallback-missing-prolog",
    "A Prolog that is not in the workers' image MUST be Rejected at its line, and the next job run.",
    on=RUNNING,
)
def missing_prolog(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _MISSING_SCRIPT)

    assert cluster.sh("srun echo ran") == "ran"


@control(
    "fallback-sidecar-kills-workers",
    "Under the polling sidecar, a task plugin that does not exist MUST kill slurmd after a reported success.",
)
def sidecar_kills_workers(plain: Plain) -> None:
    must_die_after_success(plain, "slurmd", _BAD_PLUGIN, of="task/nope")


@control(
    "fallback-plain-drains-on-missing-prolog",
    "Plain Slurm MUST start with a missing Prolog, and drain the node at the next job.",
)
def plain_drains_on_missing_prolog(plain: Plain) -> None:
    plain.start(_MISSING_SCRIPT)

    plain.submit()

    plain.eventually(lambda: "DRAIN" in plain.nodes()["n1"]["State"], "n1 to be drained")
