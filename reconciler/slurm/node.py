"""A node as slurmctld knows it."""

from dataclasses import dataclass

# Only a drain with this reason is ours to lift.
OURS = "slurmcd: "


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
    def started(self) -> str:
        """When slurmd last started or reloaded, by its own clock; empty until it has registered."""
        time = self.fields.get("SlurmdStartTime", "")
        return time if time.isdigit() else ""

    @property
    def responds(self) -> bool:
        return not self.states & {"NOT_RESPONDING", "FUTURE", "POWERED_DOWN"}
