"""Slurm's queue: asking squeue for it so that no text of a user's can break the answer."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reconciler.findings import first_few
from reconciler.slurm import hostlist

PROBE, SMOKE = "slurmcd-probe", "slurmcd-smoke"
# The limit of a job that names none, under MaxTime=0. It is started, and is over its time at once.
NO_TIME = "0:00"
ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"} | {
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
# As `squeue --Format` names them, in the order of `_job`'s arguments.
_NAMED = """JobArrayId State UserName Partition NodeList ReqNodes Account QOS Feature JobId Name Reason
    SubmitTime StartTime TimeLimit tres-alloc Licenses Reservation Dependency OverSubscribe Exclusive
    ExcNodes NumTasks RestartCnt MinMemory"""
# The rest of what decides whether a job fits a node or a partition.
_OF_REQUEST = """NumNodes NumCPUs MaxNodes MaxCPUs MinCPUs MinTmpDisk MinTime cpus-per-task
    SCT NTPerNode NTPerSocket NTPerCore Contiguous CoreSpec Prefer tres-per-job
    tres-per-node tres-per-socket tres-per-task cpus-per-tres mem-per-tres HetJobOffset"""
FIELDS, _REQUEST = _NAMED.split(), _OF_REQUEST.split()
# As the Pod scheduler names its jobs.
_FOR_PODS = re.compile(r"k8s/([a-z0-9-]{1,63}/[a-z0-9.-]{1,200})")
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
    # As a list of hosts.
    excluded_nodes: str = ""
    account: str = ""
    qos: tuple[str, ...] = ()
    constraint: str = ""
    # The id of its record, which for a task of an array is not in `id`.
    record: str = ""
    name: str = ""
    reason: str = ""
    # In seconds since 1970. A queued job's start is only what Slurm expects.
    submitted: int = 0
    started: int = 0
    time_limit: str = ""
    # What it has, or asks for, as in "cpu=2,mem=128M,node=1".
    tres: str = ""
    # For each node or for each CPU, as in "64M".
    min_memory: str = ""
    tasks: int = 0
    # How often it has been requeued.
    restarts: int = 0
    licenses: str = ""
    reservation: str = ""
    dependency: str = ""
    # It gets every CPU and GRES of its nodes, whatever it asks for.
    takes_whole_nodes: bool = False
    # The other fields of its request, run together.
    request: str = ""

    @property
    def is_probe(self) -> bool:
        """One of slurmcd's own, which is nobody's loss."""
        return self.name in (PROBE, SMOKE) and self.user in ("root", "slurm")

    @property
    def is_queued(self) -> bool:
        return self.state == "PENDING"

    @property
    def waits_for_nodes(self) -> bool:
        return self.is_queued and is_contended(self.reason)

    @property
    def is_held(self) -> bool:
        return self.is_queued and bool(re.search("(?i)held", self.reason))

    @property
    def ended(self) -> bool:
        """Slurm keeps such a job's record for MinJobAge."""
        return self.state in ENDED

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
        pod = _FOR_PODS.fullmatch(self.name)
        return f"{id} ({self.user}, {self.state.lower()}{f', for the Pods of {pod[1]}' if pod else ''})"


def is_contended(reason: str) -> bool:
    """Whether other jobs may be all that is in the way of a job that waits for this reason."""
    return reason.startswith(("None", "Priority", "Resources", "ReqNodeNotAvail", "Nodes required"))


def id_lists(ids: Sequence[str]) -> list[str]:
    """With commas between, and each short enough to be one argument of a command."""
    return [",".join(ids[first : first + 2000]) for first in range(0, len(ids), 2000)]


def name_jobs(jobs: Sequence[Job]) -> str:
    return f"job{'s' * (len(jobs) > 1)} {first_few(jobs, 8)}"


def squeue(separator: str, fields: Sequence[str] = (*FIELDS, *_REQUEST)) -> str:
    """Shell that lists every record, ended ones too. `separator` must be one that no user can guess.

    Slurm keeps any character in an account, a QoS or a constraint, a line break among them.
    """
    layout = ",".join(f"{name}:0{separator if name not in _REQUEST[:-1] else '/'}" for name in fields)
    # The pod's own variables could filter the list, and by default a long array's tasks are cut short.
    return (
        "unset $(env | sed -n 's/^\\(SQUEUE_[A-Z0-9_]*\\)=.*/\\1/p')\n"
        f"SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=%s squeue -a -h -t all -O {shlex.quote(layout)}"
    )


def parse_rows(text: str, separator: str, width: int) -> list[list[str]]:
    """Raises ValueError unless all of it is understood: a job that is passed over could be lost."""
    *fields, end = text.split(separator)
    if end.strip() or len(fields) % width:
        raise ValueError("it is cut short")
    fields = ["" if each == "(null)" else each for each in fields]
    return [fields[first : first + width] for first in range(0, len(fields), width)]


def parse_queue(text: str, separator: str) -> list[Job]:
    return [_job(*row) for row in parse_rows(text, separator, len(FIELDS) + 1)]


def with_owners(jobs: list[Job], users: str) -> list[Job]:
    """squeue gives a uid where its pod knows no name. slurmctld knows whoever has an association."""
    names = {uid: name for name, uid in re.findall(r"(?m)^UserName=(\S+)\((\d+)\)", users)}
    return [replace(job, user=names[job.user]) if job.user in names else job for job in jobs]


def _job(id: str, state: str, user: str, queues: str, nodes: str, required: str, *rest: str) -> Job:
    account, qos, wants, record, name, reason, submitted, started, limit, tres, *last = rest
    licenses, reservation, dependency, shares, exclusive, excluded, tasks, restarts, memory, request = last
    if not _ID.fullmatch(id := id.strip()):
        raise ValueError("a job's id is of no known form")
    return Job(
        id=id,
        state=state,
        user=user,
        partitions=tuple(queues.split(",")),
        nodes=_hosts(nodes),
        required_nodes=_hosts(required),
        excluded_nodes=excluded,
        account=account,
        qos=tuple(qos.split(",")),
        constraint=wants,
        record=record,
        name=name,
        reason=reason,
        submitted=int(submitted) if submitted.isdigit() else 0,
        started=int(started) if started.isdigit() else 0,
        time_limit=limit,
        tres=tres,
        min_memory=memory,
        tasks=int(tasks) if tasks.isdigit() else 0,
        restarts=int(restarts) if restarts.isdigit() else 0,
        licenses=licenses,
        reservation=reservation,
        dependency=dependency,
        # An older squeue leaves Exclusive empty, and has OverSubscribe=NO for such a job alone.
        takes_whole_nodes=exclusive in ("NODE", "TOPO") if exclusive else shares in ("NO", "TOPO"),
        request=f"{shares}/{exclusive}/{excluded}/{tasks}/{memory}/{request}",
    )


def _hosts(text: str) -> tuple[str, ...]:
    try:
        return tuple(hostlist.expand(text)) if text else ()
    except hostlist.HostlistError as why:
        raise ValueError(f"a job's list of nodes can't be used: {why}") from None
