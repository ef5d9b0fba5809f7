"""What is known about a cluster, as `status` prints it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from reconciler.findings import Finding


class State(StrEnum):
    LIVE = "Live"
    APPLYING = "Applying"
    REJECTED = "Rejected"
    HELD = "Held"
    ROLLED_BACK = "RolledBack"
    DEGRADED = "Degraded"
    SUSPENDED = "Suspended"


@dataclass(frozen=True, kw_only=True)
class Status:
    name: str
    namespace: str
    state: State
    desired_revision: str
    live_revision: str | None = None
    message: str = ""
    findings: tuple[Finding, ...] = ()
    # The last change, one line for each Slurm key, file or object: "MaxJobCount: 10000 -> 20000".
    changes: tuple[str, ...] = ()
    # Seconds in each step of the pass that made the last change.
    steps: dict[str, float] = field(default_factory=dict)
    # When the state last changed, in RFC 3339.
    since: str = ""

    @property
    def has_drifted(self) -> bool:
        return any(finding.id == "drift" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "namespace": self.namespace,
            "state": self.state.value,
            "desiredRevision": self.desired_revision,
            "liveRevision": self.live_revision,
            "message": self.message,
            "findings": [finding.to_json() for finding in self.findings],
            "changes": list(self.changes),
            "steps": self.steps,
            "since": self.since,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Status":
        return cls(
            name=data["name"],
            namespace=data["namespace"],
            state=State(data["state"]),
            desired_revision=data["desiredRevision"],
            live_revision=data["liveRevision"],
            message=data["message"],
            findings=tuple(Finding(**finding) for finding in data["findings"]),
            changes=tuple(data["changes"]),
            steps=data["steps"],
            since=data["since"],
        )
