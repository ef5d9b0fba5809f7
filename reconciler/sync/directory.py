"""Keeping a cluster's users up with its directory, at the end of every pass.

The list is no part of a release, which only says how to read it. So it arrives whatever has become of the
commit, ends no approval, and is not rolled back.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from reconciler.cluster.controller import Controller
from reconciler.cluster.stops import Waiting
from reconciler.components.directory.associations import Associations
from reconciler.components.directory.feature import COMPONENTS
from reconciler.components.directory.following import Following
from reconciler.components.directory.listing import listing_of_git
from reconciler.components.directory.settings import Settings
from reconciler.findings import Finding, Trouble, first_few, info, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render import labels
from reconciler.slurm.sacctmgr import Key
from reconciler.state.directory import Directory
from reconciler.state.release import Release
from reconciler.state.requests import is_suspended
from reconciler.state.status import State
from reconciler.sync.context import Context, DirectoryMemory
from reconciler.sync.outcome import Outcome
from reconciler.workloads import layout

# Most fetches end within this, which spares a second pass.
_PATIENCE_SECONDS = 1
# After a pod or slurmdbd has failed, and while the users of a directory that was turned off still have jobs.
_AGAIN_SECONDS = 15


def with_directory(context: Context, outcome: Outcome) -> Outcome:
    record, status = context.record, outcome.status
    if status is None or not outcome.is_recorded or is_suspended(context.store.requests):
        return outcome
    try:
        if (release := context.release(record.active)) is None or release.target != "native":
            return outcome
        # A commit that turns it off may yet be rolled back.
        good = context.release(record.good) or release
        settings = Settings.stored_in(release.rendered.details) or Settings.stored_in(good.rendered.details)
        if settings is None and record.directory is None:
            return outcome
        state = record.directory = record.directory or Directory()
        shown = state.warnings
        visit = _Visit(context, release, settings, state)
        again_in = visit.run(0 if status.state is State.APPLYING else _PATIENCE_SECONDS)
        context.save()
    except Trouble:
        # Kubernetes does not answer, which the next pass will say.
        return outcome.within(5)
    # The status has been reported, so it takes another pass to show new warnings.
    again_in = again_in if shown == state.warnings else 0
    is_settled = again_in > 0 and (settings is None or visit.following.has_tried)
    return replace(outcome.within(again_in), settled=outcome.settled and is_settled)


class _Visit:
    def __init__(
        self, context: Context, release: Release, settings: Settings | None, state: Directory
    ) -> None:
        self._context, self._site, self._release = context, context.site, release
        self._settings, self._state = settings, state
        memory = context.memory
        self._memory = memory.directory = memory.directory or DirectoryMemory(Following(context.site, state))
        self.following = self._memory.following

    def run(self, patience: float) -> float:
        """Returns the seconds until the next is due."""
        site, settings, state, memory = self._site, self._settings, self._state, self._memory
        following, git = self.following, listing_of_git(self._release.rendered.files)
        if settings is None:
            following.turn_off()
        elif following.read(site, settings, patience) or (state.is_accepted and following.has_tried):
            following.weigh(state, git)
            memory.revised_for = ""
        if time.monotonic() > memory.again_at:
            memory.revised_for, memory.again_at = "", float("inf")
        is_new = False
        if memory.revised_for != self._release.digest:
            is_new = following.revise(site, state, git, settings.sudo_groups if settings else (), self._idle)
            # Such as for those who have just been locked out, and may have no job.
            memory.revised_for, memory.is_provided = "" if is_new else self._release.digest, False
            self._context.save()
        if following.is_whole:
            self._spread()
        if following.has_tried or settings is None:
            state.health = following.health()
            state.warnings = following.warnings(site, git) + memory.warnings
        if settings is None and not following.listing.users and memory.is_provided and not memory.failed:
            self._context.record.directory = self._context.memory.directory = None
            state.warnings = []
        elif settings is None or memory.failed or (following.is_whole and not memory.is_provided):
            memory.again_at = min(memory.again_at, time.monotonic() + _AGAIN_SECONDS)
        due_in = following.due_in(settings) if settings else _AGAIN_SECONDS
        return 0 if is_new else max(min(due_in, memory.again_at - time.monotonic()), 0.1)

    def _spread(self) -> None:
        """To the pods, and then to the database: slurmctld looks a user up as it hears of the association."""
        site, memory, parcel = self._site, self._memory, self.following.parcel
        selector = f"{labels.CLUSTER}={site.name},{labels.NAME} in ({','.join(COMPONENTS)})"
        found = site.kube.list("v1", "Pod", site.namespace, labels=selector)
        ready = [pod for pod in found if pods.is_running(pod, _component(pod)) and pods.is_ready(pod)]
        # A hung pod must not cost every pass its timeout.
        now, names = time.monotonic(), {pod["metadata"]["name"] for pod in ready}
        memory.failed = {name: at for name, at in memory.failed.items() if name in names}

        def deliver(some: list[Object]) -> None:
            due = [pod for pod in some if memory.failed.get(pod["metadata"]["name"], 0) <= now]
            for pod in due:
                memory.failed.pop(pod["metadata"]["name"], None)
            for pod in parcel.deliver(site, due):
                memory.failed[pod["metadata"]["name"]] = time.monotonic() + _AGAIN_SECONDS

        slurmdbd = [pod for pod in ready if _component(pod) == layout.ACCOUNTING]
        deliver([pod for pod in ready if pod not in slurmdbd])
        knows = any(_component(pod) == layout.CONTROLLER and parcel.is_in(pod) for pod in ready)
        if "ledger" not in self._release.rendered.details:
            memory.is_provided, memory.refused = True, []
        elif (
            slurmdbd and knows and not (memory.is_provided or self._context.record.lost or site.interrupted())
        ):
            with suppress(Trouble, Waiting):
                memory.refused = self._provide(slurmdbd[0], lambda: deliver(slurmdbd))
                memory.is_provided = True
        if memory.is_provided:
            deliver(slurmdbd)
        memory.warnings = memory.refused + self._undelivered()

    def _undelivered(self) -> list[Finding]:
        lacking = sorted(self._memory.failed) + ["the accounting database"] * (not self._memory.is_provided)
        message = f"The directory's list of users has yet to reach {first_few(lacking, 5)}."
        fix = "slurmcd keeps trying. A removed user may get in to such a pod until it answers or is deleted."
        return [warning("directory-undelivered", self._site.origin, message, fix)] * bool(lacking)

    def _provide(self, slurmdbd: Object, install_users: Callable[[], None]) -> list[Finding]:
        settings, listing, at = self._settings, self.following.listing, self._site.origin
        entries, account = (
            Associations(self._site, slurmdbd, self._release.rendered),
            settings and settings.account,
        )
        if settings and not account:
            return []
        if settings and settings.is_dry_run:
            would = entries.foresee(listing, settings.account)
            message = f"slurmUserProvisioning is a dry run. It would {would}."
            return [info("directory-dry-run", at, message, "Remove dryRun to have that done.")] * bool(would)
        refused = entries.provide(listing, account or "", install_users, self._in_use)
        message = f"Associations of the directory's users are not as they should be: {refused}."
        fix = "Correct those with sacctmgr. slurmcd tries again at each fetch."
        return [warning("directory-entry-refused", at, message, fix)] * bool(refused)

    def _controller(self) -> Controller:
        if (controller := self._context.target("native").controller()) is None:
            raise Trouble("slurmctld is not running.")
        return controller

    def _in_use(self) -> set[Key]:
        return {("user", job.user, job.account) for job in self._controller().jobs() if not job.ended}

    def _idle(self) -> set[str]:
        """Nobody is while the queue can't be read, or a pod may still let them in."""
        with suppress(Trouble):
            if not self._memory.failed:
                busy = {*self._controller().ask("squeue -a -h -o %U", 60).split()}
                users = self.following.listing.users
                return {name for name, user in users.items() if str(user.uid) not in busy}
        return set()


def _component(pod: Object) -> str:
    return str(pod["metadata"]["labels"][labels.NAME])
