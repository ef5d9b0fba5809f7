"""What the replay and the trial have found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import ONCE_GONE, OR_APPROVE, Hold, blind
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.guards.verdict import Harm
from reconciler.slurm.queue import name_jobs


def trial_failed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if isinstance(snapshot.faults, Unknown):
        yield blind("could affect new jobs", change.at, snapshot.faults)
    else:
        yield from (Hold(each.finding, each.subject, rejects=True) for each in snapshot.faults)


def replay_harms(change: Change, snapshot: Snapshot, others: Sequence[Hold]) -> Iterator[Hold]:
    """Less what `others` say already, since a rule that knows the cause says it better."""
    if isinstance(snapshot.harms, Unknown):
        if not any(each.is_blind for each in others):
            yield blind("could affect the jobs in the queue", change.at, snapshot.harms)
        return
    named = {job.id for hold in others for job in hold.jobs}
    unfinished = None if isinstance(jobs := snapshot.unfinished, Unknown) else {job.number for job in jobs}
    for harm in snapshot.harms:
        left = [
            job
            for job in harm.jobs
            if job.id not in named and (unfinished is None or job.number in unfinished)
        ]
        is_explained = harm.kind == "state" and any(not each.rejects for each in others)
        if (left or not harm.jobs) and not is_explained:
            yield _hold(replace(harm, jobs=left))


def _hold(harm: Harm) -> Hold:
    jobs = name_jobs(harm.jobs)
    match harm.kind:
        case "state":
            what = "With this, slurmctld would not start on its saved state"
            return _said("state-refused", harm, what, f"Change the line, {OR_APPROVE}.")
        case "reservation":
            what = f"Reservation {harm.name} would be lost, in whole or part"
            fix = f"Change the line, move the reservation with scontrol, {OR_APPROVE}."
            return _said("reservation-would-be-lost", harm, what, fix)
        case "license":
            return _said(
                "license-in-use", harm, f"Licence {harm.name} would be removed while it is needed by {jobs}"
            )
        case "lost":
            return _said("jobs-would-be-lost", harm, f"This would end or damage {jobs}")
        case "preempted":
            return _said("jobs-would-be-preempted", harm, f"This would preempt {jobs}")
        case "stranded":
            return _said("jobs-would-be-stranded", harm, f"With this, {jobs} could never start")


def _said(id: str, harm: Harm, what: str, fix: str = ONCE_GONE) -> Hold:
    words = f" In a replay of your queue, Slurm says: {harm.words.rstrip('.')}." if harm.words else ""
    return Hold(error(id, harm.at, f"{what}.{words}", fix), harm.name or str(harm.at), harm.jobs)
