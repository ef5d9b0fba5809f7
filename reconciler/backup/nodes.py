"""A restored state knows the workers, and the jobs on them, as they were when it was saved."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from reconciler.backup.subject import Subject
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.slurm import power
from reconciler.slurm.node import OURS
from reconciler.slurm.queue import id_lists
from reconciler.workers.registration import RELOAD
from reconciler.workers.rolling_update import UPDATE
from reconciler.workloads import layout
from reconciler.workloads.delivery import in_each

_STARTED = """squeue -a -h -t running,suspended \\
    -O 'JobArrayId: ,JobId: ,BatchFlag: ,HetJobOffset: ,BatchHost: ,StartTime: '"""
# Each step has a socket called NODE_JOB.STEP.
_STEP = re.compile(r"_(\d+)\.\d+")


class Started(NamedTuple):
    """A job that Slurm takes for running, in squeue's words."""

    id: str
    record: str
    is_batch: str
    part: str
    host: str
    since: str


def is_gone(job: Started, host_started: float | None, steps: Collection[str] | None) -> bool:
    """From when its first worker started, if that runs, and the jobs with steps there, if it says."""
    if job.record in (steps or ()):
        return False
    if host_started is None or host_started > int(job.since):
        return True
    # An allocation need have no step, and nor need any part of a heterogeneous job but the first.
    return steps is not None and job.is_batch != "0" and job.part in ("0", "N/A")


def close_until_registered(subject: Subject) -> None:
    """Or a job would be sent to a pod's old address. The daemon lifts the drain from each that registers."""
    controller = subject.controller()
    names = [
        name
        for name, node in controller.nodes().items()
        if _is_worker(subject, name) and not node.states & {"DRAIN", "DOWN", "FAIL"}
        # One that was asleep gets no job before it registers, and would then lose the drain's reason.
        if not power.is_resting(node)
    ]
    if names:
        controller.scontrol(
            ["update", f"NodeName={','.join(names)}", "State=DRAIN", f"Reason={OURS}{UPDATE}"]
        )


def take_workers_in(subject: Subject) -> list[str]:
    """Returns the jobs that no longer run, each now queued again or else cancelled.

    Slurm would find that out only when it next asks their nodes to register, which may take half an hour.
    """
    controller, workers = subject.controller(), subject.site.pods(layout.WORKER)
    booted = pods.started_at(subject.pod(layout.CONTROLLER), layout.CONTROLLER) or 0

    def visit(pod: Object) -> set[str] | None:
        with suppress(Trouble):
            script = f"{RELOAD}\nls {layout.WORKER_SPOOL}"
            if not (answer := run_once(subject.site.kube, pod, layout.WORKER, script)).code:
                return set(_STEP.findall(answer.out))
        return None

    started = {pod["metadata"]["name"]: pods.started_at(pod, layout.WORKER) for pod in workers}
    steps = dict(zip(started, in_each(visit, workers), strict=True))
    # Only now, so that a job which has just ended is not run again. Its step lasts until Slurm is told.
    jobs = [Started(*line.split()) for line in controller.ask(_STARTED, 60).splitlines()]
    gone = [
        job.id
        for job in jobs
        if int(job.since) < booted
        and _is_worker(subject, job.host)
        and is_gone(job, started.get(job.host), steps.get(job.host))
    ]
    for ids in id_lists(gone):
        controller.ask(
            f"scontrol requeue {ids}; scancel --state=running {ids}; scancel --state=suspended {ids}; :"
        )
    _end_completing(subject, {name for name, since in started.items() if since})
    return gone


def _end_completing(subject: Subject, running: set[str]) -> None:
    """Slurm would tell a pod that has gone to end its jobs, and they would stay COMPLETING on the next."""
    controller, reason = subject.controller(), f"{OURS}{UPDATE}"
    for name, node in controller.nodes().items():
        if name not in running and "COMPLETING" in node.states and node.reason.startswith(reason):
            update = ["update", f"NodeName={name}"]
            controller.scontrol(
                [*update, "State=DOWN", f"Reason={reason}"],
                [*update, "State=RESUME"],
                [*update, "State=DRAIN", f"Reason={reason}"],
            )


def _is_worker(subject: Subject, node: str) -> bool:
    sets = subject.objects("StatefulSet", layout.WORKER)
    return node.rpartition("-")[0] in (each["metadata"]["name"] for each in sets)
