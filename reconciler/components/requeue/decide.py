"""Which jobs to requeue now, and why the others stay. A snapshot in, a decision out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from reconciler.components.requeue.jobs import Record
from reconciler.components.requeue.policy import Policy
from reconciler.spec.policy import duration

# A new pod on which no job has completed is trusted after this long. The probe has had its chance by then.
TRUSTED_AFTER = 120


@dataclass(frozen=True, kw_only=True)
class Drained:
    """An outdated worker that the roll has drained."""

    name: str
    node_set: str
    # By the controller's clock. 0 if Slurm does not say.
    since: int


@dataclass(frozen=True, kw_only=True)
class Renewed:
    """A worker whose pod is new, or is on its way."""

    name: str
    node_set: str
    # When it started, if it is in service.
    since: float | None = None


@dataclass(frozen=True, kw_only=True)
class Roll:
    # The same for as long as the pods that are wanted are.
    id: str
    now: int
    drained: Sequence[Drained]
    renewed: Sequence[Renewed] = ()
    records: Sequence[Record] = ()
    is_window_open: bool = True


@dataclass
class Decision:
    # One record of each job.
    requeue: list[Record] = field(default_factory=list)
    # By the reason.
    staying: dict[str, list[Record]] = field(default_factory=dict)


def decide(policy: Policy, roll: Roll) -> Decision:
    jobs: dict[str, list[Record]] = {}
    for record in roll.records:
        if record.is_running and not record.is_probe:
            jobs.setdefault(record.job, []).append(record)
    drained = {each.name: each for each in roll.drained}
    holds = {
        job: workers
        for job, parts in jobs.items()
        if (workers := [drained[node] for part in parts for node in part.nodes if node in drained])
    }
    never = {job: _why_never(policy, jobs[job], roll.id) for job in holds}
    allowed = _may_be_emptied(roll, stuck={each.name for job in holds if never[job] for each in holds[job]})
    decision = Decision()
    for job, workers in holds.items():
        if why := never[job] or _why_not_yet(policy, roll, workers, allowed):
            decision.staying.setdefault(why, []).append(jobs[job][0])
        else:
            decision.requeue.append(jobs[job][0])
    return decision


def _why_never(policy: Policy, parts: list[Record], roll: str) -> str:
    if not all(policy.names(each.partition, each.qos) for each in parts):
        return f"its {'QoS' if policy.method == 'qos' else 'partition'} is not named"
    if not all(each.is_batch for each in parts):
        return "it is no batch job"
    if not all(each.allows_requeue for each in parts):
        return "it does not allow requeueing"
    if any(each.was_requeued_for(roll) for each in parts):
        return "this roll has requeued it once"
    return ""


def _why_not_yet(policy: Policy, roll: Roll, workers: list[Drained], allowed: set[str]) -> str:
    due = [each for each in workers if each.since and roll.now >= each.since + policy.seconds]
    if not roll.is_window_open:
        return "no window is open"
    if not due:
        return f"it has {duration(policy.seconds)} from the drain"
    if not any(each.name in allowed for each in due):
        return "no new pod is known to work yet"
    return ""


def _may_be_emptied(roll: Roll, stuck: set[str]) -> set[str]:
    """New pods may be broken. So one worker goes first, of all the sets in which none has worked yet."""
    trusted = {each.node_set for each in roll.renewed if _works(each, roll)}
    allowed = {each.name for each in roll.drained if each.node_set in trusted}
    untried = [each for each in roll.drained if each.node_set not in trusted]
    busy = {node for each in roll.records if each.is_running for node in each.nodes}
    is_one_on_trial = any(each.node_set not in trusted for each in roll.renewed) or any(
        each.name not in busy for each in untried
    )
    if untried and not is_one_on_trial:
        # Requeueing changes nothing in this order, so the next pass chooses the same worker.
        allowed.add(min(untried, key=lambda each: (each.name in stuck, each.since, each.name)).name)
    return allowed


def _works(worker: Renewed, roll: Roll) -> bool:
    if worker.since is None:
        return False
    return roll.now >= worker.since + TRUSTED_AFTER or any(
        each.state == "COMPLETED" and each.started >= worker.since and worker.name in each.nodes
        for each in roll.records
    )
