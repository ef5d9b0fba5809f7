"""Reading the clusters' state from Kubernetes, with no daemon needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reconciler.findings import Origin, Trouble, errors_in, info, warning
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object
from reconciler.spec.settings import dns_safe
from reconciler.state.branch import STALE_SECONDS, Branch, read_branches
from reconciler.state.record import Record
from reconciler.state.requests import APPROVED, LET_BY, RETRY, Requests, is_suspended, requests_on, take_up
from reconciler.state.status import State, Status, seconds_at, seconds_since
from reconciler.state.store import RECORD, Unreadable, record_in, record_objects

FINAL = (State.LIVE, State.REJECTED, State.HELD, State.ROLLED_BACK)
_RESTART_SECONDS = 60


@dataclass(frozen=True)
class Known:
    record: Record
    branch: Branch
    status: Status
    requests: Requests = field(default_factory=dict)
    # Why the record can't be read, in which case `record` is empty.
    unreadable: Unreadable | None = None

    def outcome_of(self, revision: str) -> Status | None:
        """What became of a commit, or None while that is open. An overtaken one shares the next's fate."""
        status, gate = self.status, self.status.gate
        if gate and (whole := _among(gate.ahead, revision)) and status.state is State.WAITING:
            return _as_live(status, whole)
        if status.desired_revision.startswith(revision):
            is_final = status.state in FINAL or self._is_useless() or self._does_not_start()
            return status if is_final and not self._is_about_to_go_on() else None
        if status.live_revision and status.live_revision.startswith(revision):
            return _as_live(status, status.live_revision)
        if gate and _among(gate.waiting, revision):
            return None
        if not _among(self._up_to(status.desired_revision), revision):
            return None
        own = [each for each in self.record.history if each.desired_revision.startswith(revision)]
        if gate and status.live_revision and _among(self._up_to(status.live_revision), revision):
            own.append(_as_live(status, status.live_revision))
        return next((each for each in (*own, status) if each.state in FINAL), None)

    def is_blocked_on(self, revision: str) -> bool:
        """Whether that commit waits for a cluster in which it has failed."""
        gate, is_let_by = self.status.gate, LET_BY in self.requests or self.record.rollout.let_by
        return bool(gate and gate.is_blocked and _among(gate.waiting, revision) and not is_let_by)

    def _is_useless(self) -> bool:
        """A worker that is only restarting is soon back, and the state is then Live."""
        has_none = any(each.id == "no-usable-worker" for each in self.status.findings)
        return has_none and seconds_since(self.status.since) > _RESTART_SECONDS

    def _does_not_start(self) -> bool:
        """A first commit has failed. Any later one would have been rolled back."""
        status, history = self.status, self.record.history
        if self.record.good or status.state is not State.DEGRADED or not history:
            return False
        has_failed = any(each.id != "unreachable" for each in errors_in(status.findings))
        # Each restart of a crashing pod is `Applying` for a moment. The history leaves those out.
        return has_failed and seconds_since(history[0].since) > _RESTART_SECONDS

    def _up_to(self, revision: str) -> list[str]:
        revisions = self.branch.revisions
        return revisions[revisions.index(revision) :] if revision in revisions else []

    def _is_about_to_go_on(self) -> bool:
        """After an approval or a retry that the daemon has yet to act on."""
        record = self.record.model_copy(deep=True)
        take_up(record, self.requests)
        if self.status.state is State.ROLLED_BACK:
            return RETRY in self.requests or bool(record.failed and not record.failed.revision)
        covered = [any(one.covers(each) for one in record.approved) for each in record.held]
        return self.status.state in (State.HELD, State.REJECTED) and bool(covered) and all(covered)


def _among(revisions: Sequence[str], start: str) -> str:
    return next((each for each in revisions if each.startswith(start)), "")


def _as_live(status: Status, revision: str) -> Status:
    return replace(
        status,
        state=State.LIVE,
        desired_revision=revision,
        live_revision=revision,
        message="",
        findings=(),
        gate=None,
    )


def read_clusters(
    kube: Kube, name: str | None = None, branches: dict[str, Branch] | None = None
) -> list[Known]:
    branches = read_branches(kube) if branches is None else branches
    found = filter(None, (_known(each, branches) for each in record_objects(kube, name)))
    return sorted(found, key=lambda each: (each.status.name, each.status.namespace))


def read_cluster(kube: Kube, name: str) -> Known:
    # Any other text would be read as a part of the label selector.
    found = read_clusters(kube, name) if name == dns_safe(name) else []
    if not found:
        raise Trouble(f"No cluster is named {name} here.", "`slurmcd status` lists them; see also --context.")
    if len(found) > 1:
        namespaces = " and ".join(each.status.namespace for each in found)
        raise Trouble(f"There is a cluster named {name} in both {namespaces}.", "Rename one of them.")
    return found[0]


def read_whole(kube: Kube, name: str) -> Known:
    """For commands that need more of the record than a row of `status`."""
    known = read_cluster(kube, name)
    if known.unreadable:
        raise known.unreadable
    return known


def _known(found: Object, branches: dict[str, Branch]) -> Known | None:
    try:
        record = record_in(found)
    except Unreadable as why:
        return Known(Record.empty(), Branch(source=""), _unreadable(found, why), unreadable=why)
    if record.status is None:
        return None
    branch, requests = branches.get(record.source, Branch(source=record.source)), requests_on(found)
    return Known(record, branch, _current(record, record.status, branch, requests), requests)


def _unreadable(found: Object, why: Unreadable) -> Status:
    return Status(
        name=found["metadata"]["labels"][RECORD],
        namespace=found["metadata"]["namespace"],
        state=State.DEGRADED,
        desired_revision="",
        message=str(why),
        findings=(why.finding(Origin("cluster.yaml")),),
    )


def _current(record: Record, recorded: Status, branch: Branch, requests: Requests) -> Status:
    status, at = branch.brought_up_to_date(recorded), Origin(f"{record.folder}/cluster.yaml")
    later = branch.unrecorded.get(status.name)
    if later and later.state is State.DEGRADED and seconds_at(later.since) >= seconds_at(status.since):
        status = later
    if is_suspended(requests):
        status = replace(status, state=State.SUSPENDED)
    findings, last_seen = list(status.findings), max(branch.seen_at, status.since, key=seconds_at)
    if requests.get(APPROVED) == status.desired_revision or LET_BY in requests:
        findings.append(info("approval-pending", at, "It is approved, and no daemon has seen that yet."))
    if branch.trouble:
        fix = "New commits are not seen until that is mended."
        findings.append(warning("source-unreachable", at, branch.trouble, fix))
    if seconds_since(last_seen) > STALE_SECONDS:
        message = f"No slurmcd is known to have looked since {last_seen}, so this may no longer be true."
        findings.append(warning("status-stale", at, message, "See whether `slurmcd run` is running."))
    return replace(status, findings=tuple(findings), owner=record.source, last_seen=last_seen)
