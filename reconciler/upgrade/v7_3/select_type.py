"""Slurm starts to count memory. sunk/default_memory.py works out which jobs then stop fitting."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.render.settings import value_of
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import slurm_settings
from reconciler.upgrade.results import Advice

_KEY = "SelectTypeParameters"


def rule(crossing: Crossing) -> Iterator[Advice]:
    old, new = (value_of(slurm_settings(spec), _KEY) for spec in (crossing.before, crossing.after))
    if old != new:
        message = (
            f"{_KEY} goes from {old} to {new}. A job will wait until a node has its memory free, and two "
            "jobs may share a core's threads."
        )
        fix = f"To keep today's packing, set slurmConfig.{_KEY}: {old}."
        finding = warning("memory-now-counted", crossing.near(f"slurmConfig.{_KEY}"), message, fix)
        yield Advice(finding, crossing.slurm_edit(_KEY, old))
