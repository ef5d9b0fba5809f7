"""Jobs' private namespaces, which no worker can change while it has a job."""

from collections.abc import Iterator

from reconciler.digest import digest
from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import Hold, blind
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.queue import name_jobs


def changed_under_jobs(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """It costs no job, since the target empties the workers first. But no job starts until all are empty."""
    before, after = change.known_before, change.after.rendered
    if not before or change.goes_back:
        return
    old, new = (each.details.get("namespaces", {}).get("mark", "off") for each in (before.rendered, after))
    if old == new:
        return
    at = after.files.get("namespace.yaml", SlurmFile("")).origin(1) or change.at
    if isinstance(unfinished := snapshot.unfinished, Unknown):
        yield blind("changes namespaceConfig", at, unfinished)
    elif jobs := [job for job in unfinished if job.nodes]:
        message = (
            "namespaceConfig can only change on all workers at once, with no job on them, "
            f"and they run {name_jobs(jobs)}."
        )
        fix = (
            "It goes ahead once no job runs. `slurmcd approve` kills no job: it drains all workers, "
            "so that none starts until these have ended."
        )
        yield Hold(error("namespaces-under-jobs", at, message, fix), digest(new))
