"""A cluster in the lab, given commits by the daemon's own pass, with the safeguards on or off."""

import math
import secrets
import shutil
import time
from pathlib import Path

from conformance.driver import Cluster
from reconciler.candidate import Candidate, candidate_in
from reconciler.cluster.site import Site
from reconciler.findings import Origin, errors_in
from reconciler.kube.shells import Shells
from reconciler.spec.folder import FolderTree
from reconciler.spec.inputs import Inputs
from reconciler.state.record import Approval
from reconciler.state.status import State, Status
from reconciler.state.store import Store
from reconciler.sync.context import Context, Memory, Options
from reconciler.sync.reconcile import reconcile

_WAIT_SECONDS = 150
_GUARDED = Options(wait_timeout=_WAIT_SECONDS)
_UNGUARDED = Options(preflight=False, probe=False, wait_timeout=_WAIT_SECONDS)


def is_in(status: Status) -> bool:
    """Slurm runs on the commit's files, though it may have no worker left in service."""
    errors = {each.id for each in errors_in(status.findings)}
    return status.state is State.LIVE or (status.state is State.DEGRADED and errors == {"no-usable-worker"})


class Subject(Cluster):
    """With no daemon and no Git, since a search is bound by processor time."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder, name)
        self._memory, self._pass_shells = Memory(), Shells()
        self._revision, self._options, self._due = "", _GUARDED, math.inf
        self.last: Status | None = None

    def __exit__(self, *_: object) -> None:
        self._pass_shells.close()
        super().__exit__()

    def commit(self, files: dict[str, str]) -> Candidate:
        shutil.rmtree(self.spec)
        self.write(files)
        return self._candidate()

    def guarded(self) -> Status:
        """Takes up the commit as a daemon would. `tend` goes on with it."""
        self._revision, self._options = secrets.token_hex(20), _GUARDED
        return self._until_an_outcome()

    def unguarded(self) -> Status:
        """Simply gives Slurm the files: no scratch Slurm, no probe, and every hold approved."""
        self._revision, self._options = secrets.token_hex(20), _UNGUARDED
        # Or a queued job could slip onto a worker that has yet to be replaced.
        self.edit("values.yaml", {"compute": {"maxUnavailable": "100%"}})
        store = Store(self.kube, self.name, self.namespace)
        record = store.read()
        record.watch = record.failed = None
        store.save(record)
        for _ in range(5):
            status, record = self._until_an_outcome(), store.read()
            if status.state not in (State.HELD, State.REJECTED) or not record.held:
                break
            record.approval = Approval(revision=self._revision, hazards=[*record.approved, *record.held])
            store.save(record)
        return status

    def tend(self, *, ahead: float = 0) -> None:
        """Another pass, if the last one asked for it by now, or by that many seconds from now."""
        if time.monotonic() + ahead >= self._due:
            self._pass()

    def _until_an_outcome(self) -> Status:
        """A roll that waits for the running jobs is one too."""
        start = time.monotonic()
        while True:
            status = self._pass()
            waits_for_jobs = status.wait and status.wait.deadline is None
            is_open = status.state in (State.APPLYING, State.DEGRADED) and not (
                waits_for_jobs or is_in(status)
            )
            if not is_open or time.monotonic() > start + 2.5 * self._options.wait_timeout:
                return status
            time.sleep(0.5)

    def _pass(self) -> Status:
        store, folder = Store(self.kube, self.name, self.namespace), f"clusters/{self.name}"
        record = store.read()
        site = Site(
            kube=self.kube,
            shells=self._pass_shells,
            name=self.name,
            namespace=self.namespace,
            origin=Origin(f"{folder}/cluster.yaml"),
            agreed=self._memory.agreed,
        )
        context = Context(
            site=site,
            store=store,
            record=record,
            memory=self._memory,
            options=self._options,
            revision=self._revision,
            live_revision=record.status.live_revision if record.status else None,
        )
        inputs = Inputs(FolderTree(self.work))
        outcome = reconcile(context, lambda: (lambda: candidate_in(inputs, folder), inputs))
        assert outcome.status
        self.last, self._due = outcome.status, time.monotonic() + (outcome.again_in or math.inf)
        return outcome.status

    def _candidate(self) -> Candidate:
        return candidate_in(FolderTree(self.work), f"clusters/{self.name}")
