"""Changes to users, accounts and QoS that jobs depend on."""

from collections.abc import Callable, Iterator

from reconciler.cluster.controller import Job, name_jobs
from reconciler.components.accounting.entries import entries_of
from reconciler.findings import Finding, Origin, error
from reconciler.render.rendered import Rendered
from reconciler.slurm.sacctmgr import describe

_FIX = "It goes ahead once those jobs have ended, or on `slurmcd approve`."


def removals_in_use(
    new: Rendered, active: Rendered, queue: Callable[[], list[Job]], at: Origin
) -> Iterator[Finding]:
    """Slurm is asked only if something goes."""
    wanted, uids = {each.key for each in entries_of(new)}, new.details.get("users", {})
    entries = [each.key for each in entries_of(active) if each.key not in wanted]
    users = [name for name, uid in active.details.get("users", {}).items() if uids.get(name) != uid]
    if not entries and not users:
        return
    using: dict[tuple[str, str, str], list[Job]] = {}
    for job in (job for job in queue() if not job.ended):
        keys = [("login", job.user, ""), ("user", job.user, job.account), ("account", job.account, "")]
        for key in [*keys, *(("qos", name, "") for name in job.qos)]:
            using.setdefault(key, []).append(job)
    for name in users:
        if jobs := using.get(("login", name, "")):
            what = "get another uid" if name in uids else "be removed"
            yield error("user-in-use", at, f"User {name} would {what}, and has {name_jobs(jobs)}.", _FIX)
    for key in entries:
        if jobs := using.get(key):
            message = f"The {describe(key)} would be removed, and is used by {name_jobs(jobs)}."
            yield error("entry-in-use", at, message, _FIX)
