"""What an operator, or another tool that writes the same objects, would do with a change."""

from collections.abc import Iterator

from reconciler.digest import digest
from reconciler.findings import error, first_few
from reconciler.guards.change import Change
from reconciler.guards.hold import ONCE_GONE, OR_APPROVE, Hold, blind, every_partition, names
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.kube.ref import Ref
from reconciler.kube.write import gitops_owner
from reconciler.redaction import redact
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.queue import name_jobs

_MOST_NAMED = 8


def hand_written_lines(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if not snapshot.shared_section or not change.writes:
        return
    sections = [each.rendered.details.get("section", "") for each in (change.after, *change.ours)]
    known = {line.meaning for text in sections for line in conf.parse(SlurmFile(text))}
    lost = [line for line in conf.parse(SlurmFile(snapshot.shared_section)) if line.meaning not in known]
    if lost:
        named = "; ".join(redact(" ".join(line.text.split()))[:200] for line in lost[:_MOST_NAMED])
        more = f"; and {len(lost) - _MOST_NAMED} more" if len(lost) > _MOST_NAMED else ""
        message = f"{change.writes[0].ref} has hand-written lines that Git lacks: {named}{more}."
        fix = "Bring them into Git with `slurmcd import`, or take them out of the Controller."
        subject = digest([redact(" ".join(line.meaning)) for line in lost])
        yield Hold(error("hand-written-lines", change.at, message, fix), subject)


def controller_would_restart(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for write in change.writes if snapshot.restarts_controller and not change.goes_back else ():
        if write.is_needed:
            message = f"The operator restarts {write.ref} at each change of extraConf."
            fix = "Set spec.inplaceReconfigure: true on it, or accept the restart with `slurmcd approve`."
            yield Hold(error("controller-would-restart", change.at, message, fix), str(write.ref))


def owned_by_another_tool(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """An approval takes the fields over, so only a tool that writes them again holds a change again."""
    owned: dict[str, list[Ref]] = {}
    for write in change.writes:
        if write.is_needed and write.live and (tool := gitops_owner(write.live, write.only)):
            owned.setdefault(tool, []).append(write.ref)
    for tool, refs in owned.items():
        message = f"{tool} writes {first_few(refs, 4)}, and would undo this."
        fix = f"Have {tool} stop managing them without deleting anything, and then run `slurmcd approve`."
        yield Hold(
            error("owned-by-another-tool", change.origin_of(refs[0]), message, fix), f"{tool} {names(refs)}"
        )


def adoption_restarts(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """There is no revision to go back to yet."""
    for ref, effect in snapshot.adoption_effects:
        message = f"{ref} runs with other values than these, so as slurmcd takes it over, {effect}."
        fix = "Begin with its own values (`helm get values -o yaml`), or accept that with `slurmcd approve`."
        yield Hold(error("adoption-restarts", change.origin_of(ref), message, fix), f"{ref} {effect}")


def suspended_jobs_unseen(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Slinky's operator takes a node whose jobs are all suspended for empty."""
    for ref, workers in snapshot.left_to_operator.items():
        at = change.origin_of(ref)
        if isinstance(unfinished := snapshot.unfinished, Unknown):
            yield blind(f"has the operator remove workers of {ref}", at, unfinished)
        elif jobs := [job for job in unfinished if job.state == "SUSPENDED" and workers & {*job.nodes}]:
            message = (
                f"The operator would remove workers of {ref.name} under the suspended {name_jobs(jobs)}, "
                "since it takes such a node for empty."
            )
            yield Hold(error("suspended-jobs-at-risk", at, message, ONCE_GONE), str(ref), jobs)


def login_in_use(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for ref, busy in snapshot.busy_logins.items():
        message = (
            f"The operator would stop {first_few(busy, 3)}, and so end the jobs of srun and salloc there."
        )
        fix = f"It goes ahead once they have ended; {OR_APPROVE}."
        yield Hold(error("login-in-use", change.origin_of(ref), message, fix), str(ref))


def state_lost(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if not snapshot.state_loss:
        return
    at = next(
        (change.origin_of(each.ref) for each in change.writes if each.ref.kind == "Controller"), change.at
    )
    if isinstance(jobs := snapshot.unfinished, Unknown):
        yield blind("has slurmctld start with no state", at, jobs, every_partition)
    elif jobs:
        message = f"slurmctld {snapshot.state_loss}, so it would forget {name_jobs(jobs)}."
        yield Hold(
            error("state-not-kept", at, message, ONCE_GONE), snapshot.state_loss, jobs, every_partition
        )
