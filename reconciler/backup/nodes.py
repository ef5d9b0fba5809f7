"""A restored state knows the workers, and the jobs on them, as they were when it was saved."""

import re
from contextlib import suppress

from reconciler.backup.subject import Subject
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.slurm.node import OURS
from reconciler.slurm.queue import id_lists
from reconciler.workers.registration import RELOAD
from reconciler.workers.rolling_update import UPDATE
from reconciler.workloads import layout
from reconciler.workloads.delivery import in_each

_STARTED = "squeue -a -h -t running,suspended -O 'JobId: ,BatchFlag: ,BatchHost: ,StartTime: '"
# Each step has a socket called NODE_JOB.STEP.
_STEP = re.compile(r"_(\d+)\.\d+")


def close_until_registered(subject: Subject) -> None:
    """Or a job would be sent to a pod's old address. The daemon lifts the drain from each that registers."""
    controller = subject.controller()
    names = [
        name
        for name, node in controller.nodes().items()
        if _is_worker(subject, name) and not node.states & {"DRAIN", "DOWN", "FAIL"}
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
    started = [line.split() for line in controller.ask(_STARTED, 60).splitlines()]

    def visit(pod: Object) -> set[str] | None:
        with suppress(Trouble):
            script = f"{RELOAD}\nls {layout.WORKER_SPOOL}"
            if not (answer := run_once(subject.site.kube, pod, layout.WORKER, script)).code:
                return set(_STEP.findall(answer.out))
        return None

    by_name = {pod["metadata"]["name"]: pod for pod in workers}
    steps = dict(zip(by_name, in_each(visit, workers), strict=True))

    booted = pods.started_at(subject.pod(layout.CONTROLLER), layout.CONTROLLER) or 0

    def is_gone(job: str, is_batch: str, host: str, since: str) -> bool:
        if int(since) >= booted or not _is_worker(subject, host) or job in (steps.get(host) or ()):
            return False
        is_same_pod = host in by_name and 0 < (pods.started_at(by_name[host], layout.WORKER) or 0) <= int(
            since
        )
        # An allocation need have no step, and a worker that does not answer may still have the job.
        return not is_same_pod or (is_batch != "0" and steps[host] is not None)

    gone = [each[0] for each in started if is_gone(*each)]
    for ids in id_lists(gone):
        controller.ask(
            f"scontrol requeue {ids}; scancel --state=running {ids}; scancel --state=suspended {ids}; :"
        )
    return gone


def _is_worker(subject: Subject, node: str) -> bool:
    sets = subject.objects("StatefulSet", layout.WORKER)
    return node.rpartition("-")[0] in (each["metadata"]["name"] for each in sets)
