"""The backup that the daemon takes by itself. It has no disk of its own, so it leaves it in the cluster."""

import re
import tempfile
from functools import partial
from pathlib import Path

from reconciler.backup.archive import Part
from reconciler.backup.subject import Subject
from reconciler.backup.take import take
from reconciler.findings import Trouble
from reconciler.workloads import layout

# The daemon on that volume must not find it full. A file of the same name gives way only to a whole one.
_KEEP = """cd {folder} && umask 077 && set -- $(stat -f -c '%a %S' .) || exit
if [ $(($1 * $2)) -lt $((3 * {size})) ]; then
    echo "{folder} has $(($1 * $2)) bytes free, and a backup of {size} needs three times its size" >&2
    exit 1
fi
head -c {size} >{name}.new && [ "$(wc -c <{name}.new)" = {size} ] && sync {name}.new &&
    mv {name}.new {name} || {{ rm -f {name}.new; exit 1; }}"""


def keep_a_backup(subject: Subject) -> None:
    """Beside the database if there is one, since that pod outlives a failed upgrade of Slurm."""
    has_database = Part.DATABASE in subject.parts
    component = layout.DATABASE if has_database else layout.CONTROLLER
    folder, pod = layout.DATABASE_VOLUME if has_database else layout.STATE_VOLUME, subject.pod(component)
    try:
        with tempfile.TemporaryDirectory(prefix="slurmcd-backup-") as scratch:
            manifest = take(subject, path := Path(scratch) / "backup.tar")
            # So that the second commit of an upgrade does not replace the backup from before the first.
            releases = [
                re.sub(r"[^\d.]", "", each.slurm[:5]) for each in manifest.parts.values() if each.slurm
            ]
            name = f".slurmcd-backup-{'-'.join(dict.fromkeys(releases))}.tar"
            script = _KEEP.format(folder=folder, name=name, size=path.stat().st_size)
            with path.open("rb") as file:
                subject.feed(pod, component, script, iter(partial(file.read, 32768), b""))
    except OSError as why:
        raise Trouble(f"The daemon can't write it to its temporary folder: {why.strerror}.") from None
