"""Binding a gang to the workers that its job has got, and giving those up again."""

import time
from collections.abc import Sequence

from reconciler.components.scheduler import kube
from reconciler.components.scheduler.jobs import End, Placeholder
from reconciler.components.scheduler.machines import obstacle
from reconciler.components.scheduler.pods import NO_CLAIM, Amounts, Pod, added
from reconciler.components.scheduler.round import GANG_WAITING, UNSUITABLE, Round
from reconciler.findings import Trouble
from reconciler.workloads import layout
from reconciler.workloads.delivery import in_each

# For the script to take its signal. It may not, as when its worker hangs.
_SIGNAL_SECONDS = 5


def place(now: Round, pods: list[Pod], job: Placeholder, workers: list[str]) -> None:
    api, node_of = now.site.kube, {name: now.workers.machine(name).name for name in workers}
    # First, since it fails for a Pod that has changed since it was read.
    pods = [kube.hush(api, pod) for pod in pods]
    _pin(now, job, workers, "touch")
    with now.workers.rooms.reserved(node_of.values()):
        seats, why_not = _seat(now, pods, job, workers)
        # An epilog that began before its pin has not waited.
        if not now.slurm.still_runs(job):
            return
        if len(seats) < len(pods):
            for pod in pods:
                message = f"Slurm job {job.id} is given back, since {why_not}."
                kube.tell(api, pod, UNSUITABLE, message, NO_CLAIM, warns=True)
            now.slurm.end(job, End.CANCELLED)
            return
        for pod, worker in zip(pods, seats, strict=True):
            kube.bind(api, pod, node_of[worker], now.claim(pod, job.id, worker, job.restarts))
            now.workers.rooms.note_bound(node_of[worker], pod.needs.room)
    for pod, worker in zip(pods, seats, strict=True):
        kube.announce(api, pod, "Scheduled", f"Slurm job {job.id} has {worker}, on Node {node_of[worker]}.")


def _seat(now: Round, pods: list[Pod], job: Placeholder, workers: list[str]) -> tuple[list[str], str]:
    """A worker for each Pod in turn, as far as there is one; and why another won't do."""
    api, gang = now.site.kube, (job.namespace, job.gang)
    seats: list[str] = []
    found: dict[str, Amounts] = {}
    promised: dict[str, Amounts] = {}
    why_not = "it has too few nodes"
    for worker in workers:
        if len(seats) == len(pods):
            break
        pod, machine = pods[len(seats)], now.workers.machine(worker)
        if (node := machine.name) not in found:
            found[node], promised[node] = kube.taken_on(api, node), {}
        if why := obstacle(pod.needs, machine, added(found[node], promised[node])):
            why_not = f"Node {node} {why}"
            now.workers.rooms.note_full(node, found[node])
            # Only two of the gang's own Pods together are too much for it.
            is_gangs_own = not obstacle(pod.needs, machine, found[node])
        elif why := kube.binding_refused(api, pod, node, now.claim(pod, job.id)):
            why_not, is_gangs_own = f"it may not be bound to Node {node} ({why})", True
        else:
            seats.append(worker)
            promised[node] = added(promised[node], pod.needs.room)
            continue
        if is_gangs_own:
            now.memory.forbidden[gang] = (now.memory.forbidden.get(gang) or {}) | {worker: why_not}
    return seats, why_not


def finish(now: Round, waiting: list[Pod], job: Placeholder, end: End) -> None:
    """Each write fails for a Pod that has been bound since it was read, and its job is then spared."""
    for pod in waiting:
        if pod.claim and pod.claim.job == job.id:
            message = f"Slurm job {job.id} no longer fits its gang, which will get another."
            kube.tell(now.site.kube, pod, GANG_WAITING, message, NO_CLAIM)
        else:
            kube.hush(now.site.kube, pod)
    since = now.memory.signalled.get(job.id)
    if since is None or time.monotonic() > since + _SIGNAL_SECONDS:
        now.slurm.end(job, End.CANCELLED if since else end)
        now.memory.signalled[job.id] = time.monotonic()


def release(now: Round, job: Placeholder) -> None:
    _pin(now, job, job.workers, "rm -f")
    now.memory.released[job] = True


def _pin(now: Round, job: Placeholder, workers: Sequence[str], command: str) -> None:
    """While the file is there, epilog.sh keeps the worker from the next job."""

    def run(worker: str) -> None:
        shell = now.site.shell(now.workers.pod(worker), layout.WORKER)
        if (result := shell.run(f"{command} {layout.RUN}/pinned-{job.id}", 10)).code:
            raise Trouble(f"A file can't be changed in {worker}: {result.err.strip()[:200]}.")

    in_each(run, workers)
