"""How Slurm itself is doing, whatever has become of the commit."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from reconciler.findings import counted
from reconciler.redaction import redact
from reconciler.slurm import power
from reconciler.slurm.node import Node
from reconciler.spec.policy import duration

# A node counts for the first that fits. Busy and idle ones are both "up", so jobs cause no write.
NODE_STATES = ("invalid", "down", "unresponsive", "drained", "up")
# Powered down, or on its way up or down. It is counted only where there is one.
ASLEEP = "asleep"
_FLAGS = {
    "invalid": {"INVALID_REG"},
    "down": {"DOWN"},
    "unresponsive": {"NOT_RESPONDING"},
    "drained": {"DRAIN", "FAIL"},
}
_MOST_NAMED = 50
_MOST_CHARACTERS = 200


@dataclass(frozen=True)
class Unavailable:
    name: str
    state: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class DirectoryHealth:
    users: int = 0
    # Those who have left, and still have jobs.
    locked_out: int = 0
    # Whether the last fetch gave this list. Only if not is the time kept, so a good fetch writes nothing.
    is_current: bool = False
    read_at: str = ""

    @property
    def age(self) -> float:
        """In seconds. It is 0 for a current list, and endless if there has never been one."""
        if self.is_current or not self.read_at:
            return 0 if self.is_current else float("inf")
        return max((datetime.now(UTC) - datetime.fromisoformat(self.read_at)).total_seconds(), 0)

    def __str__(self) -> str:
        if not (self.is_current or self.read_at):
            return "not read yet"
        locked = [f"{self.locked_out} locked out"] * bool(self.locked_out)
        age = "current" if self.is_current else f"{duration(max(self.age, 1))} old"
        return ", ".join([counted(self.users, "user"), *locked, age])

    def to_json(self) -> dict[str, Any]:
        return {
            "users": self.users,
            "lockedOut": self.locked_out,
            "current": self.is_current,
            "readAt": self.read_at or None,
            "ageSeconds": round(self.age) if self.is_current or self.read_at else None,
        }


@dataclass(frozen=True, kw_only=True)
class Health:
    # "up" or "down". The database may also be "none", or "unknown" while the controller is down.
    controller: str
    database: str
    # By state. Empty while the controller is down.
    nodes: dict[str, int] = field(default_factory=dict)
    unavailable: tuple[Unavailable, ...] = ()
    directory: DirectoryHealth | None = None

    @classmethod
    def of(cls, nodes: Iterable[Node] | None, database: str, stopped: Collection[str] = ()) -> "Health":
        """`nodes` is None if the controller does not answer. Slurm takes minutes to miss a `stopped` pod."""
        if nodes is None:
            return cls(controller="down", database=database)
        found = [
            (_state_of(each, each.name in stopped), each) for each in nodes if "FUTURE" not in each.states
        ]
        counts = Counter(state for state, _ in found)
        found = [pair for pair in found if pair[0] != ASLEEP]
        found.sort(key=lambda pair: (NODE_STATES.index(pair[0]), pair[1].name))
        unavailable = [
            Unavailable(node.name, state, redact(node.bare_reason)[:_MOST_CHARACTERS])
            for state, node in found[:_MOST_NAMED]
            if state != "up"
        ]
        by_state = {state: counts[state] for state in NODE_STATES}
        by_state |= {ASLEEP: counts[ASLEEP]} if counts[ASLEEP] else {}
        return cls(controller="up", database=database, nodes=by_state, unavailable=tuple(unavailable))

    def __str__(self) -> str:
        parts = [f"controller {self.controller}", *[f"database {self.database}"] * (self.database != "none")]
        if self.nodes:
            order = (*reversed(NODE_STATES), ASLEEP)
            counts = [f"{self.nodes[each]} {each}" for each in order if self.nodes.get(each)]
            parts.append(f"nodes: {', '.join(counts) or 'none'}")
        return "; ".join(parts + [f"directory: {self.directory}"] * bool(self.directory))

    def to_json(self) -> dict[str, Any]:
        shown = asdict(self) | {"unavailable": [*map(asdict, self.unavailable)]}
        del shown["directory"]
        return shown | ({"directory": self.directory.to_json()} if self.directory else {})


def _state_of(node: Node, is_stopped: bool) -> str:
    states = node.states | ({"NOT_RESPONDING"} if is_stopped else set())
    is_resting = power.is_resting(node)
    states -= {"NOT_RESPONDING"} if is_resting else set()
    return next((state for state, flags in _FLAGS.items() if flags & states), ASLEEP if is_resting else "up")
