"""Reading the clusters' state from Kubernetes, with no daemon needed."""

from dataclasses import dataclass, replace

from reconciler.findings import Origin, Trouble, warning
from reconciler.kube.client import ApiError, Kube
from reconciler.state.branch import Tip, read_tips
from reconciler.state.record import Record, record_objects
from reconciler.state.status import State, Status

_FINAL = (State.LIVE, State.REJECTED, State.HELD, State.ROLLED_BACK)


@dataclass(frozen=True)
class Known:
    record: Record
    tip: Tip
    status: Status

    def outcome_of(self, revision: str) -> Status | None:
        """What became of a commit, or None while that is open. An overtaken one shares the next's fate."""
        status = self.status
        if status.desired_revision.startswith(revision):
            # An approval that has just been given is about to lift the hold.
            is_lifting = status.state is State.HELD and self.record.approved == status.desired_revision
            return status if status.state in _FINAL and not is_lifting else None
        if status.live_revision and status.live_revision.startswith(revision):
            return replace(
                status, state=State.LIVE, desired_revision=status.live_revision, message="", findings=()
            )
        revisions = self.tip.revisions
        older = (
            revisions[revisions.index(status.desired_revision) :]
            if status.desired_revision in revisions
            else []
        )
        if not any(each.startswith(revision) for each in older):
            return None
        own = (each for each in self.record.history if each.desired_revision.startswith(revision))
        return next((each for each in (*own, status) if each.state in _FINAL), None)


def read_clusters(kube: Kube, name: str | None = None) -> list[Known]:
    try:
        tips = read_tips(kube)
    except ApiError as answer:
        if answer.status != 403:
            raise
        tips = {}
    found = []
    for record in map(Record.from_object, record_objects(kube, name)):
        if record.status is not None:
            tip = tips.get(record.source, Tip(record.source))
            found.append(Known(record, tip, _current(record, record.status, tip)))
    return sorted(found, key=lambda each: (each.status.name, each.status.namespace))


def read_cluster(kube: Kube, name: str) -> Known:
    found = read_clusters(kube, name)
    if not found:
        raise Trouble(f"No cluster is named {name} here.", "`slurmcd status` lists them; see also --context.")
    if len(found) > 1:
        namespaces = " and ".join(each.record.namespace for each in found)
        raise Trouble(f"There is a cluster named {name} in both {namespaces}.", "Rename one of them.")
    return found[0]


def _current(record: Record, status: Status, tip: Tip) -> Status:
    status = tip.brought_up_to_date(status)
    if record.suspended:
        status = replace(status, state=State.SUSPENDED)
    if tip.trouble:
        at = Origin(f"{record.folder}/cluster.yaml")
        finding = warning(
            "source-unreachable", at, tip.trouble, "New commits are not seen until that is mended."
        )
        status = replace(status, findings=(*status.findings, finding))
    return status
