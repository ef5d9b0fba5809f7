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
    fix = (
        f"Find the cause in {log}, or in slurmctld's log, and push a fix. "
        "slurmcd resumes the nodes and releases the jobs that the failure has drained or held."
    )
    return error("jobs-fail", _line(watch, said.lower()) or fallback, message, fix)


def _line(watch: Watch, said: str) -> Origin | None:
    """A script of the kind that Slurm names, if one has changed."""
    named = [at for name, at in watch.suspects.items() for kind in SCRIPTS if kind in said and kind in name]
    return next(iter([*named, *watch.suspects.values()]), None)


def excused(excuse: Excuse, at: Origin) -> Finding:
    message = (
        "The probe, slurmcd's test job, "
        f"fails on {host_list(excuse.failed)} with the files from before this change too, "
        f"so the change is untested there: {'; '.join(dict.fromkeys(excuse.failed.values()))}."
    )
    fix = "Repair the workers, or name a batch script that works on them as `trial` in cluster.yaml."
    return warning("probe-incomplete", at, message, fix)


def notes(watch: Watch, at: Origin) -> Iterator[Finding]:
    is_open = watch.unproved or watch.doubt
    blame = ". A test job will show if the change is to blame" if is_open else ", which is not to blame"
    for name, words in [*watch.failed.items()][:10]:
        message = f"A job has failed on {name} since the last change{blame}: {words}."
        yield warning(
            "worker-sick", at, message, "See slurmd's log there. Resume the node once it is repaired."
        )
    for name, why in watch.refused.items():
        message = (
            f"Slurm refuses slurmcd's test job for {_sets([name])}, so users' jobs are watched instead: {why}"
        )
        yield warning(
            "probe-refused", at, message, "Name a batch script that it accepts as `trial` in cluster.yaml."
        )
    if watch.ungated:
        message = (
            "New jobs could not be kept off the workers while the change was tried, "
            f"since Slurm made no reservation for that. {watch.ungated}"
        )
        fix = "Let the user that the controller's container runs as make reservations."
        yield warning("gate-refused", at, message, fix)
    if waiting := [name for name in watch.unproved if name not in watch.refused]:
        message = (
            f"No worker of {_sets(waiting)} has been free for a test job since the change, "
            "so the next jobs are watched. If they fail, it is rolled back."
        )
        yield info("watching", at, message)


def _sets(names: list[str]) -> str:
    return first_few([name or "the cluster" for name in names], 8)
