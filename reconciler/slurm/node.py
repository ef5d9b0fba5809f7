"""A node as slurmctld knows it."""

import re
from dataclasses import dataclass

# Only a drain with this reason is ours to lift.
OURS = "slurmcd: "
# How slurmctld begins its reason when a node registers with less than its definition has.
_AT_ODDS = re.compile(
    r"CoreSpec differ|Low (CPUs|RealMemory|TmpDisk|socket\*)|gres/\S+ (count|type) |Failed to set topology"
)


@dataclass(frozen=True)
class Node:
    # As `scontrol show node` names them.
    fields: dict[str, str]

    @property
    def name(self) -> str:
        return self.fields["NodeName"]

    @property
    def states(self) -> set[str]:
        return set(self.fields.get("State", "UNKNOWN").split("+"))

    @property
    def features(self) -> set[str]:
        return set(self.fields.get("AvailableFeatures", "").split(","))

    @property
    def partitions(self) -> list[str]:
        return list(filter(None, self.fields.get("Partitions", "").split(",")))

    @property
    def reason(self) -> str:
        return self.fields.get("Reason", "")

    @property
    def is_refused(self) -> bool:
        """A reconfigure clears INVALID_REG, and leaves the drain that came with it."""
        return "INVALID_REG" in self.states or ("DRAIN" in self.states and bool(_AT_ODDS.match(self.reason)))

    @property
    def started(self) -> str:
        """When slurmd last started or reloaded, by its own clock; empty until it has registered."""
        time = self.fields.get("SlurmdStartTime", "")
        return time if time.isdigit() else ""

    @property
    def responds(self) -> bool:
        return not self.states & {"NOT_RESPONDING", "FUTURE", "POWERED_DOWN"}
