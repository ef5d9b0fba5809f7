"""Before slurmdbd or slurmctld converts what it has saved, which no rollback can undo."""

import time

from reconciler.backup.before_upgrade import keep_a_backup
from reconciler.backup.subject import Subject
from reconciler.cluster.stops import Outage, Waiting
from reconciler.findings import Trouble, error
from reconciler.slurm.versions import releases_ahead
from reconciler.state.release import Release
from reconciler.sync import fence
from reconciler.sync.context import Attempt, BackedUp

# For how long a backup is fresh enough, and for how long one that has failed is not tried again.
_FRESH_SECONDS, _RETRY_SECONDS = 900, 120
# A daemon whose pass takes half an hour counts as stuck, and is restarted.
_MOST_SECONDS = 1200


def back_up(attempt: Attempt) -> None:
    context, release = attempt.context, attempt.release
    before, memory = context.release(context.record.active), context.memory
    if not (before and before.target == release.target == "native" and _upgrades(before, release)):
        return
    # Once an upgrade is written, a new backup would replace the last one from before it.
    begun = context.release(context.record.pending)
    if not release.rendered.details.get("backsUp", True) or (begun and _upgrades(before, begun)):
        return
    last = memory.backed_up if memory.backed_up and memory.backed_up.release == before.digest else None
    is_due = last is None or time.monotonic() > last.at + (_RETRY_SECONDS if last.failure else _FRESH_SECONDS)
    if last and not is_due and not last.failure:
        return
    fence.lift(context, attempt.target.controller(), before.rendered)
    if is_due:
        end = time.monotonic() + _MOST_SECONDS
        try:
            keep_a_backup(Subject(context.site, context.record, context.store.requests, before, end))
            last = BackedUp(before.digest, time.monotonic())
        except Trouble as why:
            last = BackedUp(before.digest, time.monotonic(), str(why))
        memory.backed_up = last
    if last and last.failure:
        message = (
            f"The backup before this upgrade of Slurm has failed, so nothing was written. {last.failure}"
        )
        fix = "Repair the cause, or back up by hand and set `backupBeforeUpgrade: false` in cluster.yaml."
        raise Outage(error("backup-failed", context.site.origin, message, fix))
    raise Waiting("one more look at the jobs, now that there is a backup")


def _upgrades(before: Release, after: Release) -> bool:
    """An image that preflight has not seen may hold any release."""

    def is_upgrade(old: str | None, new: str | None) -> bool:
        ahead = releases_ahead(after.slurm_in(new), before.slurm_in(old))
        return bool(old and new and old != new and (ahead is None or ahead > 0))

    was, now = before.rendered, after.rendered
    return is_upgrade(was.controller_image, now.controller_image) or is_upgrade(
        was.accounting_image, now.accounting_image
    )
