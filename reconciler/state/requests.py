"""What people ask of the daemon: annotations on a record, whose data only the daemon writes."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from pydantic import TypeAdapter

from reconciler.digest import digest
from reconciler.kube.ref import Object
from reconciler.state.record import Approval, Hazard, Record
from reconciler.state.rollout import LetBy

# A commit id. Without the next, it covers the holds that the record shows.
APPROVED = "slurmcd.io/approved"
APPROVED_HOLDS = "slurmcd.io/approved-holds"
# As the one who asks says. Only Kubernetes' audit log proves it.
APPROVED_BY = "slurmcd.io/approved-by"
# A commit that need not wait for the clusters before this one.
LET_BY = "slurmcd.io/let-by"
RETRY = "slurmcd.io/retry"
# The keys of the assets whose loss is accepted, a line each.
GIVEN_UP = "slurmcd.io/given-up"
# The digest of the users whose removal from the directory is meant.
REMOVALS = "slurmcd.io/accepted-removals"
# The source that may take the cluster over.
NEXT_OWNER = "slurmcd.io/next-owner"
# Only these two last. The daemon removes each of the others as it takes it up.
SUSPENDED = "slurmcd.io/suspended"
# It suspends the cluster too, until the restore that has set it is done.
RESTORING = "slurmcd.io/restoring"
_TAKEN_UP = (APPROVED, APPROVED_HOLDS, APPROVED_BY, LET_BY, RETRY, GIVEN_UP, REMOVALS)

Requests = Mapping[str, str]


def requests_on(found: Object) -> dict[str, str]:
    annotations = found["metadata"].get("annotations", {})
    keys = (*_TAKEN_UP, NEXT_OWNER, SUSPENDED, RESTORING)
    return {key: annotations[key] for key in keys if key in annotations}


def is_suspended(requests: Requests) -> bool:
    return requests.get(SUSPENDED) == "true" or RESTORING in requests


def way_to_resume(name: str, requests: Requests) -> str:
    if RESTORING in requests:
        return "It is being restored. If that was cut short, run `slurmcd restore` again."
    return f"Run `slurmcd resume {name}` to go on."


def token_of(held: list[Hazard]) -> str:
    """Short enough to copy from `status` to `approve`, and not changed by each job that ends meanwhile."""
    newest = [(each.id, each.subject, each.jobs[-1][1] if each.jobs else 0) for each in held]
    return digest(newest)[:8] if held else ""


def approval_of(revision: str, held: list[Hazard]) -> Requests:
    return {APPROVED: revision, APPROVED_HOLDS: json.dumps([asdict(each) for each in held])}


def take_up(record: Record, requests: Requests) -> list[str]:
    """Notes in the record what was asked, and returns the requests that are done with."""
    by = requests.get(APPROVED_BY, "someone who gave no name")
    if record.status and requests.get(APPROVED) == record.status.desired_revision:
        hazards = dict.fromkeys([*_approved_before(record, requests[APPROVED]), *_approved(record, requests)])
        record.approval = Approval(
            revision=requests[APPROVED],
            inputs=record.held_inputs,
            hazards=[*hazards],
            by=by,
        )
    if LET_BY in requests:
        record.rollout.let_by = LetBy(revision=requests[LET_BY], by=by)
    if RETRY in requests and record.rollout.has_failed_smoke:
        record.rollout.runs[-1].smoke, record.rollout.smoke_note = "due", ""
    if RETRY in requests and record.failed:
        record.failed.revision = record.failed.inputs = ""
    if GIVEN_UP in requests:
        record.given_up = [key for key in record.lost if key in requests[GIVEN_UP].splitlines()]
    if record.directory and requests.get(REMOVALS) == record.directory.doubted:
        record.directory.accepted = record.directory.doubted
    is_handed_over = requests.get(NEXT_OWNER) == record.source
    return [key for key in (*_TAKEN_UP, *[NEXT_OWNER] * is_handed_over) if key in requests]


def _approved_before(record: Record, revision: str) -> list[Hazard]:
    """Of this very change. A pass that stops at `check` leaves an earlier commit's approval in the record."""
    last = record.approval
    is_same = last and (last.revision == revision or (last.inputs and last.inputs == record.held_inputs))
    return record.approved if is_same else []


def _approved(record: Record, requests: Requests) -> list[Hazard]:
    if APPROVED_HOLDS not in requests:
        return record.held
    try:
        return TypeAdapter(list[Hazard]).validate_json(requests[APPROVED_HOLDS])
    except ValueError:
        return []
