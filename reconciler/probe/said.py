"""A watch in words."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, error, first_few, info, warning
from reconciler.probe.evidence import NOT_LAUNCHED
from reconciler.probe.look import Look, host_list
from reconciler.slurm.queue import PROBE, name_jobs
from reconciler.state.watch import SCRIPTS, Excuse, Watch


def failure(watch: Watch, look: Look, namespace: str, pod: str, fallback: Origin) -> Finding:
    """`pod` is that of a node that has failed."""
    said = "; ".join(dict.fromkeys(watch.failed.values()))
    message = f"Since this change, jobs fail on {host_list(watch.failed)}. Slurm says: {said}."
    endings = ("FAILED", "CANCELLED") if NOT_LAUNCHED in said else ("FAILED",)
    if lost := [
        job for job in look.started_since(watch.loaded_at) if job.state in endings and job.name != PROBE
    ]:
        message += f" It may be why {name_jobs(lost)} did not end well. `scontrol requeue` runs a job again."
    if watch.is_overtaken:
        message += f" Every commit since {watch.fallback_revision[:12]} is undone, as any may be the cause."
    log = f"`kubectl -n {namespace} logs --all-containers {pod}`"
    fix = f"Correct it. The cause is in {log}, or in slurmctld's log. What it drained or held is put back."
    return error("jobs-fail", _line(watch, said.lower()) or fallback, message, fix)


def _line(watch: Watch, said: str) -> Origin | None:
    """A script of the kind that Slurm names, if one has changed."""
    named = [at for name, at in watch.suspects.items() for kind in SCRIPTS if kind in said and kind in name]
    return next(iter([*named, *watch.suspects.values()]), None)


def excused(excuse: Excuse, at: Origin) -> Finding:
    message = (
        f"The probe fails on {host_list(excuse.failed)} with the files from before this change too, "
        f"so it proves nothing there: {'; '.join(dict.fromkeys(excuse.failed.values()))}."
    )
    fix = "Mend the workers, or name a job that works on them as `trial` in cluster.yaml."
    return warning("probe-incomplete", at, message, fix)


def notes(watch: Watch, at: Origin) -> Iterator[Finding]:
    is_open = watch.unproved or watch.doubt
    blame = ". A probe will show if that is to blame" if is_open else ", which is not to blame"
    for name, words in [*watch.failed.items()][:10]:
        message = f"A job has failed on {name} since the last change{blame}: {words}."
        yield warning("worker-sick", at, message, "See slurmd's log there. Resume it once it is mended.")
    for name, why in watch.refused.items():
        message = f"Slurm takes no probe for {_sets([name])}, so users' jobs are watched instead: {why}"
        yield warning("probe-refused", at, message, "Name a job that it takes as `trial` in cluster.yaml.")
    if watch.ungated:
        message = f"New jobs could not be kept off the workers while the change was tried. {watch.ungated}"
        yield warning("gate-refused", at, message, "Let the controller's user make reservations.")
    if waiting := [name for name in watch.unproved if name not in watch.refused]:
        message = (
            f"No worker of {_sets(waiting)} has been free since the change, so the next jobs are watched."
        )
        yield info("watching", at, message)


def _sets(names: list[str]) -> str:
    return first_few([name or "the cluster" for name in names], 8)
