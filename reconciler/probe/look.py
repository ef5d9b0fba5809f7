"""One look at the workers and their jobs, and what in it is the doing of a prolog, an epilog or a launch."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from reconciler.judge.nodes import set_of
from reconciler.render.rendered import WorkerSet
from reconciler.slurm import hostlist
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job

# All the reasons for which slurmctld or slurmd drains a node over a job's start or end.
_BY_A_JOB = re.compile(
    r"Prolog(/Epilog)? (error|failure)|Epilog error|batch job complete failure|Duplicate jobid"
    r"|SlurmdSpoolDir is full"
)
_HELD_BY_A_LAUNCH = re.compile(r"launch.*requeued held")
_OUT_OF_SERVICE = {"DOWN", "DRAIN", "FAIL", "MAINTENANCE", "POWERING_DOWN", "POWERING_UP", "REBOOT_REQUESTED"}


@dataclass(frozen=True, kw_only=True)
class Look:
    # By the controller's clock.
    now: int
    nodes: Mapping[str, Node]
    # Every record, ended ones too. Empty where the nodes alone show that there is no need to read them.
    jobs: Sequence[Job] = ()
    sets: Sequence[WorkerSet] = ()
    # The partitions that are up.
    partitions: Collection[str] = ()
    # The nodes in a reservation that is in force and is not ours.
    reserved: Collection[str] = ()
    preempts: bool = False
    # Nodes on which a job that works would prove nothing, such as those whose pods are yet to be replaced.
    left_out: Collection[str] = ()

    @cached_property
    def set_of(self) -> dict[str, str]:
        """By node. Those of no known set are all in the set ""."""
        return {
            name: found.name if (found := set_of(node, self.sets)) else ""
            for name, node in self.nodes.items()
        }

    def partitions_of(self, node: str) -> list[str]:
        return [each for each in self.nodes[node].partitions if each in self.partitions]

    @cached_property
    def usable(self) -> list[str]:
        """The nodes that could be given a new job, now or once they are free."""
        return [
            name
            for name, node in sorted(self.nodes.items())
            if node.responds and not node.states & _OUT_OF_SERVICE and name not in self.reserved
            if self.partitions_of(name) and name not in self.left_out
        ]

    def is_idle(self, name: str) -> bool:
        """A suspended job leaves its node looking idle."""
        states = self.nodes[name].states
        return "IDLE" in states and "COMPLETING" not in states and name not in self._suspended_on

    def is_invalid(self, name: str) -> bool:
        return "INVALID_REG" in self.nodes[name].states

    def has_room(self, name: str) -> bool:
        return self.is_idle(name) or "MIXED" in self.nodes[name].states

    def is_wanted(self, name: str) -> bool:
        """Whether a user's job waits for nodes in one of its partitions."""
        return not self._waited_for.isdisjoint(self.partitions_of(name))

    @cached_property
    def users_jobs(self) -> list[Job]:
        return [job for job in self.jobs if not job.is_probe]

    @cached_property
    def _waited_for(self) -> set[str]:
        return {name for job in self.users_jobs if job.waits_for_nodes for name in job.partitions}

    @cached_property
    def _suspended_on(self) -> set[str]:
        return {name for job in self.jobs if job.state == "SUSPENDED" for name in job.nodes}

    def drained_since(self, time: int) -> dict[str, str]:
        """The nodes that Slurm itself has drained, over a job or their registration, with its reasons."""
        found = {}
        for name, node in self.nodes.items():
            reason, at = reason_of(node)
            is_slurms = _BY_A_JOB.fullmatch(reason) or self.is_invalid(name)
            if is_slurms and at >= time and node.states & {"DRAIN", "DOWN"}:
                found[name] = reason
        return found

    def held_since(self, time: int) -> list[Job]:
        """The jobs that a failed launch has held. Being requeued gives a job a new time of submission."""
        return [
            job for job in self.users_jobs if job.submitted >= time and _HELD_BY_A_LAUNCH.search(job.reason)
        ]

    def cut_short_since(self, time: int) -> list[Job]:
        """A job whose PrologSlurmctld fails is requeued or else cancelled, and nothing else shows it."""
        requeued = [
            job for job in self.users_jobs if job.is_queued and job.restarts and job.submitted >= time
        ]
        return [*requeued, *(job for job in self.started_since(time) if job.state == "CANCELLED")]

    def started_since(self, time: int) -> list[Job]:
        return [job for job in self.users_jobs if job.nodes and not job.is_queued and job.started >= time]


def is_requeued(reason: str) -> bool:
    """Of a probe, which has no other cause to wait for a time."""
    return reason == "BeginTime" or bool(_HELD_BY_A_LAUNCH.search(reason))


def host_list(names: Collection[str]) -> str:
    return hostlist.compress(sorted(names))


def hosts_in(text: str) -> set[str]:
    return set() if text in ("", "(null)") else set(hostlist.expand(text))


def reason_of(node: Node) -> tuple[str, int]:
    """Why it is out of service, and since when."""
    match = re.fullmatch(r"(.*) \[\S+@(\d+)\]", node.reason)
    return (match[1], int(match[2])) if match else (node.reason, 0)
