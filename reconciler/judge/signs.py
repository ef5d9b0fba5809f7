"""Reading harm off a scratch controller. What today's files show too is taken away by the caller."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reconciler.guards.verdict import HarmKind
from reconciler.judge.worlds import CAN_START, World
from reconciler.slurm.queue import NO_TIME, Job, is_contended

# Up to this many queued jobs are each followed. Of more, one stands for all that ask for the same.
MOST_FOLLOWED = 500

# No harm, but the key of the sign that the copy lacks a node on which a job runs.
NODES_BEHIND = "nodes"

# The id of the record is in brackets for a task of an array, or a part of a heterogeneous job.
_NAMES_A_JOB = re.compile(r"(?:JobId=|\bjob )(\d+)(?:[_+]\S*?\((\d+)\))?")


@dataclass(frozen=True)
class Sign:
    kind: HarmKind
    words: str
    name: str = ""


# By the id of a job's record, or else by a phrase such as "license foo".
Signs = dict[str, Sign]


@dataclass(frozen=True, kw_only=True)
class Live:
    """What there is to lose."""

    jobs: Sequence[Job]
    reservations: Mapping[str, Mapping[str, str]]
    # The nodes in service that are in some partition.
    serving: Collection[str] = ()


def stand_ins(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """By the record of each job to follow: the jobs that it stands for, itself first.

    The oldest is followed, as the likeliest to be in the copy.
    """
    is_long = sum(job.is_queued for job in jobs) > MOST_FOLLOWED
    alike: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda each: (each.submitted, each.number)):
        alike.setdefault(
            _request(job) if is_long and job.is_queued and "+" not in job.id else job.id, []
        ).append(job)
    return {some[0].record: some for some in alike.values()}


def _request(job: Job) -> object:
    who = job.user, job.account, job.qos, job.partitions, job.reservation
    what = job.constraint, job.required_nodes, job.time_limit, job.tres, job.licenses, job.request
    return who, what, job.id.partition("_")[2], "" if is_contended(job.reason) else job.reason


def at_once(live: Live, followed: Sequence[Job], world: World) -> Signs:
    """Of the cluster as it is."""
    gone = Sign("lost", next((_words(each) for each in world.complaints if "MaxJobCount" in each), ""))
    signs = {job.record: gone for job in live.jobs if job.record not in world.jobs}
    logged = {
        match[2] or match[1]: _words(line)
        for line in world.complaints[::-1]
        for match in _NAMES_A_JOB.finditer(line)
    }
    for job in (each for each in followed if each.record in world.jobs and each.state != "COMPLETING"):
        # It has been started, and could not be launched only because the scratch pod knows no such user.
        if job.is_queued and "slurm_cred_create" in logged.get(job.record, ""):
            continue
        seen = world.jobs[job.record]
        has_stopped = not job.is_queued and seen.state not in (job.state, "RUNNING")
        was_suspended = job.state == "RUNNING" and job.record in world.suspended
        if seen.is_preempted or was_suspended or (has_stopped and seen.state in ("PREEMPTED", "SUSPENDED")):
            signs[job.record] = Sign("preempted", "")
        elif has_stopped or seen.state == "COMPLETING" or Job(id=job.id, state=seen.state).ended:
            signs[job.record] = Sign("lost", logged.get(job.record, f"{seen.state}, {seen.reason}"))
        elif job.record in logged and not job.is_queued:
            signs[job.record] = Sign("lost", logged[job.record])
    for name in {name for job in followed for name in licenses_of(job)} - world.licenses.keys():
        signs[f"license {name}"] = Sign("license", "", name)
    in_use = {name for job in live.jobs if not job.is_queued for name in job.nodes}
    if not in_use & {*live.serving} <= {*world.nodes}:
        signs[NODES_BEHIND] = Sign("state", "")
    return signs | dict(_reservations(live, world))


def in_the_end(live: Live, followed: Sequence[Job], world: World) -> Signs:
    """Of the empty cluster."""
    signs = dict(_reservations(live, world))
    for job in (each for each in followed if each.is_queued and each.record in world.jobs):
        seen = world.jobs[job.record]
        # Only the backfill scheduler picks nodes for a heterogeneous job, so just its limits are seen.
        can_start = seen.reason == CAN_START or ("+" in job.id and is_contended(seen.reason))
        if not can_start:
            said = "no node fits" if is_contended(seen.reason) else seen.reason
            signs[job.record] = Sign("stranded", said if seen.state == "PENDING" else f"{seen.state}, {said}")
        elif seen.time_limit == NO_TIME:
            signs[job.record] = Sign("lost", f"TimeLimit={NO_TIME}")
    return signs


def licenses_of(job: Job) -> list[str]:
    return [re.split(r"[:*(]", each)[0] for each in re.split(r"[,;|]", job.licenses) if each]


def _reservations(live: Live, world: World) -> Iterator[tuple[str, Sign]]:
    for name, was in live.reservations.items():
        now = world.reservations.get(name)
        if (
            now is None
            or int(now.get("NodeCnt", 0)) < int(was.get("NodeCnt", 0))
            or (now.get("Licenses") != was.get("Licenses"))
        ):
            words = next(
                (
                    _words(each)
                    for each in world.complaints
                    if re.search(rf"eservation( record)? {re.escape(name)}\b", each)
                ),
                "",
            )
            yield f"reservation {name}", Sign("reservation", words, name)


def _words(line: str) -> str:
    """Less the time, the function's name and the job's id, so that jobs with one cause are told together."""
    said = re.sub(r"^(\w*_\w*(/\w+)?: )+", "", line.partition("error: ")[2])
    return re.sub(r"(?:JobId=|\bjob )\d+\S*", "the job", said)[:200]
