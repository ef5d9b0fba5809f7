"""Slurm's queue: asking squeue for it so that no text of a user's can break the answer."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from reconciler.findings import first_few
from reconciler.slurm import hostlist

_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"} | {
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
_FIELDS = ("%i", "%T", "%u", "%P", "%N", "%n", "%a", "%q", "%f")
_ID = re.compile(r"(\d+)(?:[_+]\d+|_\[([\d,:-]+)(?:%\d+)?\])?")


@dataclass(frozen=True, kw_only=True)
class Job:
    # As squeue prints it: 12, 12_3, 12+1, or 12_[4-9] for the tasks of an array that have not started.
    id: str
    state: str = "RUNNING"
    user: str = ""
    partitions: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    required_nodes: tuple[str, ...] = ()
    account: str = ""
    qos: tuple[str, ...] = ()
    constraint: str = ""

    @property
    def ended(self) -> bool:
        """Slurm keeps such a job's record for MinJobAge."""
        return self.state in _ENDED

    @property
    def number(self) -> int:
        """Higher for a later submission, and the same for all the tasks of an array."""
        return int(re.split("[_+]", self.id)[0])

    @property
    def records(self) -> int:
        """What it counts for against MaxJobCount: one for each task."""
        spans = re.findall(r"[\[,](\d+)(?:-(\d+))?(?::(\d+))?", self.id)
        return sum(len(range(int(a), int(b or a) + 1, int(step or 1))) for a, b, step in spans) or 1

    def __str__(self) -> str:
        id = self.id if len(self.id) <= 40 else f"{self.id[:36]}...]"
        return f"{id} ({self.user}, {self.state.lower()})"


def name_jobs(jobs: Sequence[Job]) -> str:
    return f"job{'s' * (len(jobs) > 1)} {first_few(jobs, 8)}"


def squeue(separator: str) -> str:
    """Shell that lists every record, ended ones too. `separator` must be one that no user can guess.

    Slurm keeps any character in an account, a QoS or a constraint, a line break among them.
    """
    layout = "".join(field + separator for field in _FIELDS)
    # The pod's own variables could filter the list, and by default a long array's tasks are cut short.
    return (
        "unset $(env | sed -n 's/^\\(SQUEUE_[A-Z0-9_]*\\)=.*/\\1/p')\n"
        f"SLURM_BITSTR_LEN=0 squeue -a -h -t all -o {shlex.quote(layout)}"
    )


def parse_queue(text: str, separator: str) -> list[Job]:
    """Raises ValueError unless all of it is understood: a job that is passed over could be lost."""
    *fields, end = text.split(separator)
    if end.strip() or len(fields) % len(_FIELDS):
        raise ValueError("it is cut short")
    return [_job(*fields[first : first + len(_FIELDS)]) for first in range(0, len(fields), len(_FIELDS))]


def _job(
    id: str, state: str, user: str, queues: str, nodes: str, required: str, account: str, qos: str, wants: str
) -> Job:
    if not _ID.fullmatch(id := id.strip()):
        raise ValueError("a job's id is of no known form")
    return Job(
        id=id,
        state=state,
        user=user,
        partitions=tuple(queues.split(",")),
        nodes=_hosts(nodes),
        required_nodes=_hosts(required),
        account=account,
        qos=tuple(qos.split(",")),
        constraint=wants,
    )


def _hosts(text: str) -> tuple[str, ...]:
    try:
        return tuple(hostlist.expand(text)) if text else ()
    except hostlist.HostlistError as why:
        raise ValueError(f"a job's list of nodes can't be used: {why}") from None
