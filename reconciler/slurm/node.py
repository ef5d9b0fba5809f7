"""A node as slurmctld knows it."""

import re
from dataclasses import dataclass

# Only a drain with this reason is ours to lift.
OURS = "slurmcd: "
# A worker lifts a drain with this reason by itself, once its health checks pass.
HEALTH = "slurmcd-health"
# An epilog drains with this one, and the Pod scheduler lifts that when the Pod has gone.
LINGERING_POD = "slurmcd-pod"
SELF_LIFTING = (f"{HEALTH}: ", f"{LINGERING_POD}: ")
# How slurmctld begins its reason when a node registers with less than its definition has.
_AT_ODDS = re.compile(
    r"CoreSpec differ|Low (CPUs|RealMemory|TmpDisk|socket\*)|gres/\S+ (count|type) |Failed to set topology"
)

# Slurm ends a reason with who gave it, and when.
_SIGNED = re.compile(r"(.*) \[([^\s@]+)@[^\s\]]+\]")
# These set a node DOWN until its slurmd is next heard from: slurmctld, cleanup.sh, and Slinky's stop hooks.
_PASSING = re.compile(
    r"Not responding|Node unexpectedly rebooted|ResumeTimeout|[Rr]eboot |job \S+ was stuck in COMPLETING"
    r"|slurm-operator:|Pod is terminating|preStop"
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
    def bare_reason(self) -> str:
        signed = _SIGNED.fullmatch(self.reason)
        return signed[1] if signed else self.reason

    @property
    def may_undrain_itself(self) -> bool:
        return "DRAIN" in self.states and self.reason.startswith(SELF_LIFTING)

    @property
    def closed_at(self) -> int:
        """When its reason was given, or 0."""
        signed = re.search(r"@(\d+)\]$", self.reason)
        return int(signed[1]) if signed else 0

    @property
    def is_down_by_hand(self) -> bool:
        signed = _SIGNED.fullmatch(self.reason)
        return "DOWN" in self.states and bool(
            signed and signed[2] != "slurm" and not _PASSING.match(signed[1])
        )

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
    def resumes_at(self) -> int:
        """0 unless it was closed with ResumeAfter."""
        time = self.fields.get("ResumeAfterTime", "")
        return int(time) if time.isdigit() else 0

    @property
    def responds(self) -> bool:
        return not self.states & {"NOT_RESPONDING", "FUTURE", "POWERED_DOWN"}
