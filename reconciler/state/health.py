"""How Slurm itself is doing, whatever has become of the commit."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from reconciler.redaction import redact
from reconciler.slurm.node import Node

# A node counts for the first that fits. Busy and idle ones are both "up", so jobs cause no write.
NODE_STATES = ("invalid", "down", "unresponsive", "drained", "up")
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
class Health:
    # "up" or "down". The database may also be "none", or "unknown" while the controller is down.
    controller: str
    database: str
    # By state. Empty while the controller is down.
    nodes: dict[str, int] = field(default_factory=dict)
    unavailable: tuple[Unavailable, ...] = ()

    @classmethod
    def of(cls, nodes: Iterable[Node] | None, database: str, stopped: Collection[str] = ()) -> "Health":
        """`nodes` is None if the controller does not answer. Slurm takes minutes to miss a `stopped` pod."""
        if nodes is None:
            return cls(controller="down", database=database)
        found = [
            (_state_of(each, each.name in stopped), each) for each in nodes if "FUTURE" not in each.states
        ]
        counts = Counter(state for state, _ in found)
        found.sort(key=lambda pair: (NODE_STATES.index(pair[0]), pair[1].name))
        unavailable = [
            Unavailable(node.name, state, redact(node.bare_reason)[:_MOST_CHARACTERS])
            for state, node in found[:_MOST_NAMED]
            if state != "up"
        ]
        by_state = {state: counts[state] for state in NODE_STATES}
        return cls(controller="up", database=database, nodes=by_state, unavailable=tuple(unavailable))

    def __str__(self) -> str:
        parts = [f"controller {self.controller}", *[f"database {self.database}"] * (self.database != "none")]
        if self.nodes:
            counts = [f"{self.nodes[each]} {each}" for each in reversed(NODE_STATES) if self.nodes.get(each)]
            parts.append(f"nodes: {', '.join(counts) or 'none'}")
        return "; ".join(parts)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"unavailable": [*map(asdict, self.unavailable)]}


def _state_of(node: Node, is_stopped: bool) -> str:
    states = node.states | ({"NOT_RESPONDING"} if is_stopped else set())
    return next((state for state, flags in _FLAGS.items() if flags & states), "up")
