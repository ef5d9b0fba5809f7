"""Sorting Pods and jobs into gangs, and turning a gang's moves into work."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from reconciler.components.scheduler import kube, placing, queueing
from reconciler.components.scheduler.crew import Lane
from reconciler.components.scheduler.decide import (
    Evict,
    Finish,
    Move,
    Place,
    Queued,
    Release,
    Submit,
    Wait,
    decide,
)
from reconciler.components.scheduler.jobs import Placeholder
from reconciler.components.scheduler.pods import Pod
from reconciler.components.scheduler.round import GANG_WAITING, Action, Round

# A namespace, and a gang in it.
Key = tuple[str, str]
_LANES = {Submit: Lane.SUBMITTING, Place: Lane.PLACING, Queued: Lane.TELLING, Wait: Lane.TELLING}


@dataclass
class Gang:
    pods: list[Pod] = field(default_factory=list)
    jobs: list[Placeholder] = field(default_factory=list)

    @property
    def has_a_job(self) -> bool:
        return not all(job.has_ended for job in self.jobs)


def gangs_of(pods: Iterable[Pod], jobs: Iterable[Placeholder], cluster: str) -> dict[Key, Gang]:
    """The oldest comes first. Another Slurm cluster may answer to the same name, and keeps its own Pods."""
    by_key: dict[Key, list[Placeholder]] = defaultdict(list)
    for job in jobs:
        by_key[job.namespace, job.gang].append(job)
    gangs: dict[Key, Gang] = defaultdict(Gang)
    for pod in sorted(pods, key=lambda pod: pod.created):
        key, claim = (pod.namespace, pod.gang), pod.claim
        is_borne_out = (
            claim
            and pod.node
            and any(job.id == claim.job and claim.worker in job.workers for job in by_key.get(key, ()))
        )
        if claim is None or claim.cluster == cluster or is_borne_out:
            gangs[key].pods.append(pod)
    for key, some in by_key.items():
        gangs[key].jobs = some
    return gangs


def work_for(now: Round, namespace: str, gang: Gang) -> tuple[Lane, list[Action]]:
    policy = now.policy
    is_welcome = any(policy.takes(pod.scheduler, namespace) for pod in gang.pods)
    if not (is_welcome or gang.has_a_job or any(pod.claim for pod in gang.pods)):
        return Lane.TELLING, []
    size = partial(queueing.size_of, now, gang.pods)
    moves = decide(gang.pods, gang.jobs, policy.users_of(namespace), size)
    moves = [each for each in moves if is_welcome or not isinstance(each, Submit | Wait)]
    lane = _LANES.get(type(moves[0]), Lane.ENDING) if moves else Lane.TELLING
    return lane, [action for move in moves for action in _actions(now, move)]


def _actions(now: Round, move: Move) -> list[Action]:
    match move:
        case Submit(pods):
            return queueing.submitting(now, pods)
        case Queued(pods, job):
            return queueing.keeping(now, pods, job)
        case Wait(pods, message):
            return now.telling(pods, GANG_WAITING, message)
        case Place(pods, job, workers):
            return [partial(placing.place, now, pods, job, workers)]
        case Evict(pods, message):
            return [partial(kube.evict, now.site.kube, pod, message) for pod in pods]
        case Finish(pods, job, end):
            return [partial(placing.finish, now, pods, job, end)]
        case Release(job):
            return [] if now.memory.released.get(job) else [partial(placing.release, now, job)]
