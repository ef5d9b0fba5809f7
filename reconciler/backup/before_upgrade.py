"""The backup that the daemon takes by itself. It has no disk of its own, so it leaves it in the cluster."""

import tempfile
from functools import partial
from pathlib import Path

from reconciler.backup.archive import Part
from reconciler.backup.subject import Subject
from reconciler.backup.take import take
from reconciler.findings import Trouble
from reconciler.kube.streams import stream
from reconciler.workloads import layout

_NAME = ".slurmcd-before-upgrade.tar"
# The last one is replaced only by a whole one.
_KEEP = """cd {folder} && umask 077 && head -c {size} >{name}.new && [ "$(wc -c <{name}.new)" = {size} ] &&
    sync {name}.new && mv {name}.new {name} || {{ rm -f {name}.new; exit 1; }}"""


def keep_a_backup(subject: Subject) -> None:
    """Beside the database if there is one, since that pod outlives a failed upgrade of Slurm."""
    has_database = Part.DATABASE in subject.parts
    component = layout.DATABASE if has_database else layout.CONTROLLER
    folder, pod = layout.DATABASE_VOLUME if has_database else layout.STATE_VOLUME, subject.pod(component)
    try:
        with tempfile.TemporaryDirectory(prefix="slurmcd-backup-") as scratch:
            take(subject, path := Path(scratch) / "backup.tar")
            script = _KEEP.format(folder=folder, name=_NAME, size=path.stat().st_size)
            with path.open("rb") as file:
                [*stream(subject.site.kube, pod, component, script, iter(partial(file.read, 32768), b""))]
    except OSError as why:
        raise Trouble(f"The daemon can't write it to its temporary folder: {why.strerror}.") from None
