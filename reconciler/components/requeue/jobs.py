"""Jobs as far as requeueing goes: what is asked of squeue, and what scontrol is told."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from reconciler.slurm import hostlist
from reconciler.slurm.queue import PROBE, SMOKE, parse_rows

# As `squeue --Format` names them, in the order of `_record`'s arguments.
_NAMED = """JobArrayId State UserName Name Partition QOS NodeList BatchFlag Requeue RestartCnt StartTime
    admin_comment"""
FIELDS = _NAMED.split()
_MARK = re.compile(r" ?slurmcd: requeued for roll (\w+) as restart (\d+)")


@dataclass(frozen=True, kw_only=True)
class Record:
    """A job, a task of an array, or a component of a heterogeneous job."""

    # 12, 12_3 or 12+1.
    id: str
    state: str = "RUNNING"
    user: str = ""
    name: str = ""
    partition: str = ""
    qos: str = ""
    nodes: tuple[str, ...] = ()
    is_batch: bool = True
    allows_requeue: bool = True
    restarts: int = 0
    started: int = 0
    admin_comment: str = ""

    @property
    def job(self) -> str:
        """What scontrol requeues: one task of an array, but all the components of a heterogeneous job."""
        return self.id.partition("+")[0]

    @property
    def is_running(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING")

    @property
    def is_probe(self) -> bool:
        return self.name in (PROBE, SMOKE) and self.user in ("root", "slurm")

    def was_requeued_for(self, roll: str) -> bool:
        """The mark is written first, so it counts only once Slurm shows that restart."""
        mark = _MARK.search(self.admin_comment)
        return bool(mark and mark[1] == roll and self.restarts >= int(mark[2]))


def parse_records(text: str, separator: str) -> list[Record]:
    """Raises ValueError unless all of it is understood."""
    return [_record(*row) for row in parse_rows(text, separator, len(FIELDS))]


def _record(id: str, state: str, user: str, name: str, partition: str, qos: str, *rest: str) -> Record:
    nodes, batch, requeue, restarts, started, comment = rest
    return Record(
        id=id.strip(),
        state=state,
        user=user,
        name=name,
        partition=partition,
        qos=qos,
        nodes=tuple(hostlist.expand(nodes)) if nodes else (),
        is_batch=int(batch) > 0,
        allows_requeue=int(requeue) > 0,
        restarts=int(restarts),
        started=int(started) if started.isdigit() else 0,
        admin_comment=comment,
    )


def requeue_script(records: Sequence[Record], roll: str) -> str:
    """Shell that prints each job that it has requeued. It goes on past one that Slurm refuses."""
    lines = []
    for each in records:
        mark = f"slurmcd: requeued for roll {roll} as restart {each.restarts + 1}"
        comment = f"{_MARK.sub('', each.admin_comment)} {mark}".lstrip()
        commands = [
            ["scontrol", "update", f"JobId={each.id}", f"AdminComment={comment}"],
            # Without that word, a job that has ended since the look would be run again.
            ["scontrol", "requeue", "Incomplete", each.job],
        ]
        lines.append(
            " && ".join([*(f"{shlex.join(words)} >&2" for words in commands), shlex.join(["echo", each.job])])
        )
    return "\n".join([*lines, "true"])
