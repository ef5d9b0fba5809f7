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
        message = f"namespaceConfig would change on all workers at once, under {name_jobs(jobs)}."
        fix = (
            "It goes ahead once no job runs. With `slurmcd approve`, all workers drain, and the commit waits."
        )
        yield Hold(error("namespaces-under-jobs", at, message, fix), digest(new))
