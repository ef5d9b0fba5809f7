"""One look at the live cluster, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.guards.holders import Limits
from reconciler.guards.verdict import Fault, Harm
from reconciler.kube.ref import Ref
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job
from reconciler.slurm.sstat import Peak


@dataclass(frozen=True)
class Unknown:
    """In place of what could not be read. It is never the same as "none"."""

    # A sentence.
    why: str


_UNREAD = Unknown("It has not been asked.")


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    # As scontrol shows them.
    config: Mapping[str, str] | Unknown = _UNREAD
    partitions: Mapping[str, Mapping[str, str]] | Unknown = _UNREAD
    nodes: Mapping[str, Node] | Unknown = _UNREAD
    # Every record, ended ones too.
    jobs: Sequence[Job] | Unknown = _UNREAD

    # When the queue was read, in seconds since 1970.
    time: float = 0

    # What a scratch Slurm has made of the change. Empty where it was not asked.
    harms: Sequence[Harm] | Unknown = ()
    faults: Sequence[Fault] | Unknown = ()
    # The limits in force, where the change sets some. And the groups of the users who have jobs queued.
    limits: Limits | Unknown = _UNREAD
    groups: Mapping[str, frozenset[str]] | Unknown = _UNREAD
    # What each running job has used, by its record, where the change would kill for that.
    memory: Mapping[str, Peak] | Unknown = _UNREAD

    # The rest is what only some targets have.
    # The QoS that are in the database whatever Git declares.
    lasting_qos: frozenset[str] | Unknown = _UNREAD
    # The workers whose pods the change replaces, each once it has drained.
    old_workers: frozenset[str] = frozenset()
    # The uids of the directory's users who go: it is turned off, or Git takes their name or number.
    displaced: Mapping[str, int] = field(default_factory=dict)
    # Lines of slurm.conf that an operator adds, and that the change does not hold.
    operators_lines: Sequence[str] = ()
    # Our part of an extraConf that others write too, as it is now.
    shared_section: str = ""
    # Whether the operator restarts slurmctld at each write.
    restarts_controller: bool = False
    # The objects whose write would stop workers with no drain, each with their names if those are known.
    undrained: Mapping[Ref, frozenset[str]] = field(default_factory=dict)
    # The same for those whose workers an operator would drain, by its own idea of an empty node.
    left_to_operator: Mapping[Ref, frozenset[str]] = field(default_factory=dict)
    # The objects whose write would replace login pods in which srun or salloc runs, with those pods.
    busy_logins: Mapping[Ref, Sequence[str]] = field(default_factory=dict)
    # It finishes "slurmctld ...", if the change would have that start with no jobs.
    state_loss: str = ""
    # What would restart or drain, of the objects that are being taken over.
    adoption_effects: Sequence[tuple[Ref, str]] = ()

    @property
    def unfinished(self) -> list[Job] | Unknown:
        if isinstance(self.jobs, Unknown):
            return self.jobs
        return [job for job in self.jobs if not (job.ended or job.is_probe)]
