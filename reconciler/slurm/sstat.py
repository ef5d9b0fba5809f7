"""How much memory running jobs have used, which only their workers know."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from reconciler.slurm import hostlist
from reconciler.slurm.queue import id_lists

_STEP = re.compile(r"(\d+)\.[^|]+\|(\d+)\|([^|]+)\|(\d*)\|(\d*)")


class Peak(NamedTuple):
    """On one node, in MiB."""

    real: float = 0
    virtual: float = 0


def sstat(records: Sequence[str]) -> str:
    """Shell. sstat exits 0 whatever it fails to read, so its complaints are part of the answer."""
    command = "sstat --allsteps --noconvert -nP -o JobID,NTasks,Nodelist,MaxRSS,MaxVMSize -j"
    return "\n".join(["unset SLURM_CONF", *(f"{command} {each} 2>&1" for each in id_lists(records))])


def parse_peaks(text: str) -> dict[str, Peak]:
    """By job record, as if each task were the largest of its step. Raises ValueError with any other line."""
    peaks: dict[str, Peak] = {}
    for line in text.splitlines():
        if step := _STEP.fullmatch(line):
            record, tasks, nodes, *sizes = step.groups()
            each_node = math.ceil(int(tasks) / len(hostlist.expand(nodes)))
            real, virtual = (int(size or 0) * each_node / 2**20 for size in sizes)
            so_far = peaks.get(record, Peak())
            peaks[record] = Peak(so_far.real + real, so_far.virtual + virtual)
        elif "no steps running" not in line.lower():
            raise ValueError(line)
    return peaks
