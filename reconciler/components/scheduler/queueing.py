"""Getting a gang its job, and keeping that up to date while it waits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from reconciler.components.scheduler import kube
from reconciler.components.scheduler.jobs import REFUSES, Placeholder
from reconciler.components.scheduler.pods import Pod
from reconciler.components.scheduler.request import Refused, exclusions, request_for, require_known
from reconciler.components.scheduler.round import QUEUED, UNSUITABLE, Action, Round
from reconciler.findings import counted
from reconciler.slurm import hostlist

# These come and go as other jobs do, and each change would cost a write to every Pod that waits.
_IN_LINE = ("None", "Priority", "Resources", "Prolog", "Nodes required")


def size_of(now: Round, pods: Sequence[Pod]) -> int:
    waiting, memory = [pod for pod in pods if pod.is_waiting], now.memory
    if waiting[0].size is not None:
        return waiting[0].size
    uids = frozenset(pod.uid for pod in waiting)
    if (size := memory.whole.get(uids) or memory.short.get(uids)) is None:
        if _is_barred(now, waiting[0].namespace):
            # All that can be done is to tell each Pod so.
            return len(uids)
        size = kube.size_of(now.site.kube, waiting[0])
        (memory.whole if size <= len(uids) else memory.short)[uids] = size
    return size


def submitting(now: Round, pods: list[Pod]) -> list[Action]:
    unsuitable, needs = _unsuitable(now, pods), frozenset(pod.needs for pod in pods)
    # The Pods of one Deployment share a refusal. One that compares a gang's Pods has their names.
    key = pods[0].namespace, len(pods), needs, frozenset(unsuitable), len(needs) > 1 and pods[0].gang

    def refusing(refused: Refused) -> list[Action]:
        return now.telling(pods, refused.reason, str(refused), warns=True)

    def submit() -> None:
        if (refused := now.memory.refusals.get(key)) is None:
            try:
                job = _submit(now, pods, unsuitable)
            except Refused as why:
                refused = now.memory.refusals[key] = why
        for action in refusing(refused) if refused else now.telling(pods, QUEUED, _why_queued(job), job):
            action()

    return refusing(known) if (known := now.memory.refusals.get(key)) else [submit]


def keeping(now: Round, pods: list[Pod], job: Placeholder) -> list[Action]:
    """Labels, taints and room change, and workers move, while a job waits."""
    unsuitable = _unsuitable(now, pods)
    if why := _too_few(now, job.size, unsuitable):
        actions = now.telling(pods, UNSUITABLE, f"Its Slurm job is {job.id}. {why}", job.id, warns=True)
    else:
        actions = now.telling(pods, QUEUED, _why_queued(job.id, job.reason), job.id)
    with suppress(Refused):
        wanted = exclusions(pods[0].needs, unsuitable) & now.nodes
        if job.state == "PENDING" and wanted != now.nodes.intersection(hostlist.expand(job.excluded)):
            actions.insert(0, partial(_exclude, now, job, wanted))
    return actions


def _exclude(now: Round, job: Placeholder, workers: set[str]) -> None:
    now.slurm.exclude(job, workers)


def _submit(now: Round, pods: list[Pod], unsuitable: Mapping[str, str]) -> str:
    namespace = pods[0].namespace
    # Before a job is submitted that could never have its Pod.
    if _is_barred(now, namespace):
        raise Refused(f"slurmcd may not bind Pods in {namespace}. {kube.how_to_grant(namespace)}")
    known = now.memory.users.recall(namespace, lambda: now.slurm.users(now.policy.users_of(namespace)))
    request = request_for(pods, now.policy, known, unsuitable)
    require_known(pods[0].needs, now.nodes)
    if why := _too_few(now, len(pods), unsuitable):
        raise Refused(why, UNSUITABLE)
    try:
        # Some refusals leave a failed job in sacct, which must not happen at every try.
        if pods[0].said.startswith(REFUSES):
            now.slurm.submit(pods, request, only_test=True)
        return now.slurm.submit(pods, request)
    except Refused as refused:
        if "node" not in str(refused).lower():
            raise
        size = (each for each in request.options if each.startswith(("--nodes", "--cpus", "--mem", "--gres")))
        note = f"It asks for {' '.join(size)}; `sinfo -N -o '%N %c %m %G'` shows what the workers have."
        if unsuitable:
            note += (
                f" {counted(len(unsuitable), 'worker')} had to be left out: {unsuitable[min(unsuitable)]}."
            )
        raise Refused(f"{refused} {note}", refused.reason) from None


def _is_barred(now: Round, namespace: str) -> bool:
    return now.memory.barred.recall(namespace, lambda: kube.lacks_rights(now.site.kube, namespace))


def _unsuitable(now: Round, pods: Sequence[Pod]) -> dict[str, str]:
    forbidden = now.memory.forbidden.get((pods[0].namespace, pods[0].gang)) or {}
    return {
        name: why for name, why in (now.workers.unsuitable(pods) | forbidden).items() if name in now.nodes
    }


def _too_few(now: Round, size: int, unsuitable: Mapping[str, str]) -> str:
    left = len(now.nodes) - len(unsuitable)
    if not unsuitable or left >= size:
        return ""
    few = f"Its gang needs {size} workers, and only {left} can take it" if left else "No worker can take it"
    return f"{few}: {unsuitable[min(unsuitable)]}."


def _why_queued(job: str, reason: str = "None") -> str:
    if reason.startswith(_IN_LINE):
        return f"Slurm job {job} waits for its turn and for free resources."
    if reason == "PartitionNodeLimit":
        return (
            f"Slurm job {job} waits, since it needs a worker for each Pod of its gang, and its partition has "
            "or allows fewer (PartitionNodeLimit). Make the gang smaller."
        )
    return f"Slurm job {job} waits, for the reason: {reason[:300]}."
