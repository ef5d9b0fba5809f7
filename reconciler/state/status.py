"""What is known about a cluster, as `status` prints it."""

import math
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from reconciler.findings import Finding
from reconciler.state.health import Health

# In the finding for a volume claim that a pod still holds.
BEING_DELETED = "is being deleted"


class State(StrEnum):
    LIVE = "Live"
    APPLYING = "Applying"
    WAITING = "Waiting"
    REJECTED = "Rejected"
    HELD = "Held"
    ROLLED_BACK = "RolledBack"
    DEGRADED = "Degraded"
    SUSPENDED = "Suspended"


@dataclass(frozen=True)
class Wait:
    # It finishes "Waiting for ...".
    reason: str
    # When the change last got further, and when it fails if it gets no further. Jobs get no deadline.
    since: str
    deadline: str | None


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What keeps commits from a cluster: the clusters that it comes after, or its windows."""

    # It finishes "Waiting for ...".
    reason: str
    # Empty for a window.
    upstream: str = ""
    # When it is expected to open, in RFC 3339. Empty if that can't be told.
    until: str = ""
    # It does not open unless someone acts.
    is_blocked: bool = False
    # The commits that wait, and those that have gone ahead of them. Newest first.
    waiting: tuple[str, ...] = ()
    ahead: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "reason": self.reason,
            "upstream": self.upstream,
            "until": self.until,
            "isBlocked": self.is_blocked,
            "waiting": list(self.waiting),
            "ahead": list(self.ahead),
        }


@dataclass(frozen=True)
class Commit:
    """As the commit itself has it. Git does not record who pushed."""

    revision: str
    author: str
    at: str
    subject: str


@dataclass(frozen=True, kw_only=True)
class Status:
    name: str
    namespace: str
    state: State
    desired_revision: str
    live_revision: str | None = None
    message: str = ""
    findings: tuple[Finding, ...] = ()
    # How many more there are, which the cluster's files silence.
    silenced: int = 0
    # The last change, one line for each Slurm key, file or object: "MaxJobCount: 10000 -> 20000".
    changes: tuple[str, ...] = ()
    # The commit that brought this state or that change, and who approved its holds.
    commit: Commit | None = None
    approved_by: str = ""
    # Seconds in each step of the pass that made the last change.
    steps: dict[str, float] = field(default_factory=dict)
    # When the state last changed, in RFC 3339.
    since: str = ""
    wait: Wait | None = None
    # Set whenever a commit waits at one, though the state may be that of an earlier commit.
    gate: Gate | None = None
    # The clusters that it comes after.
    after: tuple[str, ...] = ()
    # While it is held: names the holds that are shown, for `approve --holds`.
    holds: str = ""
    # None until Slurm has run a commit, and in the history.
    health: Health | None = None
    # These two are filled in on reading: the source that it follows, and when a daemon was last there.
    owner: str = ""
    last_seen: str = ""

    @property
    def has_drifted(self) -> bool:
        return "drift" in self._ids

    @property
    def next_step(self) -> tuple[str, str] | None:
        """What an operator may want, and the command for it."""
        if self.state is State.HELD or (self.state is State.REJECTED and self.holds):
            holds = f" --holds {self.holds}" if self.holds else ""
            return (
                "To accept that",
                f"slurmcd approve {self.name} --revision {self.desired_revision[:12]}{holds}",
            )
        if self.state is State.WAITING:
            is_blocked = self.gate and self.gate.is_blocked
            what = (
                "To apply the unproven change here all the same"
                if is_blocked
                else "To apply it without waiting"
            )
            return what, f"slurmcd approve {self.name} --revision {self.desired_revision[:12]}"
        if "smoke-failed" in self._ids and self.state is State.LIVE:
            return "To run the smoke job again", f"slurmcd retry {self.name}"
        if self.state is State.ROLLED_BACK:
            return "To try it again as it is", f"slurmcd retry {self.name}"
        # That has all its data still, and a backup would be the worse way back.
        if any(BEING_DELETED in finding.message for finding in self.findings):
            return None
        if lost := [part for part in ("keys", "state", "database") if f"{part}-lost" in self._ids]:
            return "To put that back", f"slurmcd restore {self.name} FILE --only {' --only '.join(lost)}"
        return None

    @property
    def _ids(self) -> list[str]:
        return [finding.id for finding in self.findings]

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "namespace": self.namespace,
            "state": self.state.value,
            "desiredRevision": self.desired_revision,
            "liveRevision": self.live_revision,
            "message": self.message,
            "findings": [finding.to_json() for finding in self.findings],
            "silenced": self.silenced,
            "changes": list(self.changes),
            "commit": self.commit and asdict(self.commit),
            "approvedBy": self.approved_by,
            "steps": self.steps,
            "since": self.since,
            "wait": self.wait and asdict(self.wait),
            "gate": self.gate and self.gate.to_json(),
            "after": list(self.after),
            "holds": self.holds,
            "health": self.health and self.health.to_json(),
            "owner": self.owner,
            "lastSeen": self.last_seen,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Status":
        from pydantic import TypeAdapter  # Slow to import, and `slurmcd --help` reads this module.
        from pydantic.alias_generators import to_snake

        def snaked(fields: Any) -> Any:
            return fields and {to_snake(key): value for key, value in fields.items()}

        return TypeAdapter(cls).validate_python(snaked(data | {"gate": snaked(data.get("gate"))}))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def seconds_at(timestamp: str) -> float:
    """One that can't be read is long ago."""
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        return -math.inf


def seconds_since(timestamp: str) -> float:
    return datetime.now(UTC).timestamp() - seconds_at(timestamp)
