"""What to do about one gang, given its Pods and its jobs. Nothing is remembered, so a crash loses nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from reconciler.components.scheduler.jobs import End, Placeholder
from reconciler.components.scheduler.pods import Pod


@dataclass(frozen=True)
class Submit:
    pods: list[Pod]


@dataclass(frozen=True)
class Queued:
    """They wait for this job, and should say so."""

    pods: list[Pod]
    job: Placeholder


@dataclass(frozen=True)
class Wait:
    """They have no job yet."""

    pods: list[Pod]
    message: str


@dataclass(frozen=True)
class Place:
    """All of them or none, each on one of these workers."""

    pods: list[Pod]
    job: Placeholder
    workers: list[str]


@dataclass(frozen=True)
class Evict:
    pods: list[Pod]
    message: str


@dataclass(frozen=True)
class Finish:
    """The Pods are those that wait. Any that names the job is freed of it first, and so gets another."""

    pods: list[Pod]
    job: Placeholder
    end: End = End.CANCELLED


@dataclass(frozen=True)
class Release:
    """The job's Pods are gone, so its epilogs may end."""

    job: Placeholder


Move = Submit | Queued | Wait | Place | Evict | Finish | Release


def decide(
    pods: Sequence[Pod], jobs: Sequence[Placeholder], owners: Collection[str], size: Callable[[], int]
) -> list[Move]:
    """The Pods must have been read before the jobs, or one that is bound could be ahead of its job.

    `size` is how many Pods the gang is to have. It may cost a request.
    """
    by_id = {job.id: job for job in jobs}
    bound = [pod for pod in pods if pod.is_bound]
    stranded = stranded_among(bound, jobs)
    dropped = [pod for pod in pods if pod.is_waiting and (job := by_id.get(_claimed(pod))) and job.has_ended]
    waiting = sorted((pod for pod in pods if pod.is_waiting and pod not in dropped), key=_in_order)
    doomed = [pod for pod in (*stranded, *dropped) if not pod.is_leaving]

    moves: list[Move] = []
    for id in dict.fromkeys(map(_claimed, doomed)):
        moves.append(Evict([pod for pod in doomed if _claimed(pod) == id], _epitaph(id, by_id.get(id))))
    current = _current(pods, jobs, {*map(_claimed, stranded)}, owners)
    for job in (job for job in jobs if job is not current and not job.has_ended):
        # One that is completing may be on its way back to the queue, where it would have no Pods.
        if not job.is_completing or job.id in map(_claimed, doomed):
            moves.append(Finish(waiting, job))
        elif not any(_claimed(pod) in ("", job.id) for pod in bound):
            moves.append(Release(job))
    if moves or any(job.is_completing and _claiming(waiting, job) for job in jobs):
        return moves
    if current is None:
        return _without_a_job(waiting, size)
    if placed := [pod for pod in bound if pod not in stranded]:
        return _to_free_workers(waiting, placed, current)
    return _with_none_placed(pods, waiting, current, size)


def stranded_among(bound: Sequence[Pod], jobs: Sequence[Placeholder]) -> list[Pod]:
    """Those that have no place in Slurm. A Pod that came with its Node, and never had a job, is not ours."""
    running = [job for job in jobs if job.state == "RUNNING"]
    places = {(job.id, worker, job.restarts) for job in running for worker in job.workers}
    has_lost_one = not running and any(job.is_completing for job in jobs)
    return [
        pod
        for pod in bound
        if (
            (pod.claim.job, pod.claim.worker, pod.claim.restarts) not in places if pod.claim else has_lost_one
        )
    ]


def _claimed(pod: Pod) -> str:
    return pod.claim.job if pod.claim else ""


def _claiming(pods: Sequence[Pod], job: Placeholder) -> list[Pod]:
    return [pod for pod in pods if _claimed(pod) == job.id]


def _in_order(pod: Pod) -> tuple[bool, int, str, str]:
    """Slurm lists a job's nodes in the order of the topology, and ranks should follow it."""
    return pod.claim is None, pod.rank, pod.created, pod.name


def _current(
    pods: Sequence[Pod], jobs: Sequence[Placeholder], lost: Collection[str], owners: Collection[str]
) -> Placeholder | None:
    """A crash can leave a job that no Pod names yet, or two. Only an allowed owner's is taken."""
    claimed, in_use = {*map(_claimed, pods)}, {_claimed(pod) for pod in pods if pod.is_bound}
    fit = [
        job
        for job in jobs
        if job.is_open and job.id not in lost and (job.id in claimed or job.user in owners)
    ]
    return min(fit, key=lambda job: (job.id not in in_use, job.id not in claimed, int(job.id)), default=None)


def _without_a_job(waiting: list[Pod], size: Callable[[], int]) -> list[Move]:
    if not waiting:
        return []
    if len(waiting) < (wanted := size()):
        return [Wait(waiting, f"Its gang is to have {wanted} Pods, and gets a job once they all exist.")]
    return [Submit(waiting[:wanted])]


def _with_none_placed(
    pods: Sequence[Pod], waiting: list[Pod], job: Placeholder, size: Callable[[], int]
) -> list[Move]:
    ran = [pod for pod in _claiming(pods, job) if pod.node]
    if ran or not waiting:
        return [Finish(waiting, job, _end_of(ran))]
    members, others = waiting[: job.size], waiting[job.size :]
    is_whole = len(members) == job.size
    is_resized = any(pod.needs.shape != job.shape for pod in members)
    is_rescaled = len(waiting) != job.size and job.size != size() <= len(waiting)
    # A gang that is short of a Pod keeps its turn, but holds no nodes.
    if is_resized or is_rescaled or (job.has_started and not is_whole):
        return [Finish(waiting, job)]
    move = Place(members, job, [*job.workers]) if job.has_started else Queued(members, job)
    return [move, *_left_over(others, job)]


def _to_free_workers(waiting: list[Pod], placed: list[Pod], job: Placeholder) -> list[Move]:
    """The rest of a gang that a crash has left half bound, or the Pods that follow those that have ended."""
    taken = {pod.claim.worker for pod in placed if pod.claim}
    free = [each for each in job.workers if each not in taken]
    room = max(min(job.size - len(placed), len(free)), 0)
    members = [pod for pod in waiting if pod.needs.shape == job.shape][:room]
    others = _left_over([pod for pod in waiting if pod not in members], job)
    return [Place(members, job, free), *others] if members else others


def _left_over(pods: list[Pod], job: Placeholder) -> list[Move]:
    message = (
        f"Its gang's Slurm job {job.id} has no free place of its size, so it waits for other Pods to end."
    )
    return [Wait(pods, message)] if pods else []


def _end_of(ran: list[Pod]) -> End:
    """A Pod that is deleted has a phase too, which only tells how it took the signal."""
    if not ran or any(pod.is_leaving for pod in ran):
        return End.CANCELLED
    return End.COMPLETED if all(pod.phase == "Succeeded" for pod in ran) else End.FAILED


def _epitaph(id: str, job: Placeholder | None) -> str:
    if job is None:
        return f"Slurm no longer has its job {id}".rstrip() + "."
    if job.is_preempted or job.state == "PREEMPTED":
        what = "has been preempted"
    elif job.state == "TIMEOUT" or job.reason == "TimeLimit":
        what = "has reached its time limit"
    elif job.is_completing:
        what = "has been cancelled, requeued or ended"
    elif job.is_open:
        what = "has lost its place, and was requeued"
    else:
        what = f"is {job.state}"
    return f"Its Slurm job {id} {what}."
