"""Partitions that only a default made: the default set's own until 1.0, and `all` until 1.1."""

from collections.abc import Iterator

from reconciler.findings import error
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result
from reconciler.upgrade.slinky.reading import enabled, nearest, setting


def rule(crossing: Crossing) -> Iterator[Result]:
    for name, line in crossing.was.conf.partitions.items():
        if name in crossing.will.conf.partitions:
            continue
        is_listed = name in enabled(crossing.before, "partitions")
        path = ("partitions", name, "enabled") if is_listed else ("nodesets", name, "partition", "enabled")
        message = (
            f"Partition {name} is gone in Slinky {crossing.after.slinky}, and its jobs are lost with it."
        )
        if (line.option("Default") or "").lower() in ("yes", "true"):
            message += " It is the default, so a job that names no partition is then refused."
        finding = error("partition-gone", nearest(crossing, *path), message, f"Set {'.'.join(path)}: true.")
        # One that the user has enabled goes only because its set does.
        is_enabled = crossing.after.given.get(*path).data is True
        yield finding if is_enabled else Advice(finding, setting(path, True))
