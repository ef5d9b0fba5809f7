"""Taking a cluster away, which a commit alone never does: a folder goes missing by mistake too easily."""

from contextlib import suppress

from reconciler.cluster.controller import name_jobs
from reconciler.findings import Trouble, error
from reconciler.state import release
from reconciler.sync import scratch
from reconciler.sync.prune import prune
from reconciler.sync.reconcile import Outcome
from reconciler.sync.run import Hold, Run
from reconciler.targets.base import Target


def remove(run: Run, why: str) -> Outcome:
    record = run.record
    last = run.release(record.pending or record.active)
    if record.inventory:
        target = run.target(last.target if last else "native")
        if not run.approved:
            message = (
                f"{why}, so cluster {record.name} in {record.namespace} would be deleted{_with_jobs(target)}."
            )
            fix = "Put it back, or confirm with `slurmcd approve`. Jobs finish first; volumes and keys stay."
            raise Hold(error("cluster-removed", run.site.origin, message, fix))
        prune(run, target, None)
    scratch.discard_all_but(run.site, None)
    release.discard_all_but(run.site, set())
    run.site.kube.delete(record.ref)
    return Outcome(None)


def _with_jobs(target: Target) -> str:
    with suppress(Trouble):
        controller = target.controller()
        if controller and (jobs := [job for job in controller.jobs() if not job.ended]):
            return f", which holds {name_jobs(jobs)}"
    return ""
