"""Taking a backup while jobs run. Nothing is stopped, locked or written in the cluster."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from reconciler.backup import archive, scripts
from reconciler.backup.archive import Backup, Entry, Manifest, Part, entry_for
from reconciler.backup.subject import Subject
from reconciler.findings import Trouble, counted
from reconciler.judge.replay import SAVE_SECONDS
from reconciler.kube.ref import Ref
from reconciler.state.requests import RESTORING
from reconciler.state.status import timestamp
from reconciler.workloads import layout

_TRIES = 3


def take(subject: Subject, path: Path) -> Manifest:
    """The state is never older than the database, or a restored cluster would give a job id twice."""
    name = subject.site.name
    archive.require_free(path)
    if RESTORING in subject.requests:
        raise Trouble(f"{name} is being restored.", "Let that finish, or run `slurmcd restore` again.")
    if lost := subject.lost():
        raise Trouble(f"{name} has lost its {' and its '.join(sorted(lost))}.", "See `slurmcd status`.")
    taken_at = timestamp(time.time())
    with ExitStack() as stack:
        # Beside the result, where there is room for it. They have no names, so nothing can be left behind.
        files = {part: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for part in subject.parts}
        parts = {Part.KEYS: _keys(subject, files[Part.KEYS])}
        if Part.DATABASE in files:
            parts |= _state_and_database(subject, files[Part.STATE], files[Part.DATABASE])
        else:
            parts[Part.STATE] = _state(subject, files[Part.STATE])
        manifest = Manifest(
            name=name,
            cluster=subject.cluster_name,
            revision=subject.release.revision,
            taken_at=taken_at,
            parts=parts,
        )
        archive.write(path, Backup(manifest, files))
    return manifest


def _keys(subject: Subject, file: IO[bytes]) -> Entry:
    site = subject.site
    found = {name: site.kube.get(Ref("v1", "Secret", site.namespace, name)) for name in subject.secret_names}
    file.write(json.dumps({name: each["data"] for name, each in found.items() if each}).encode())
    return entry_for(file, ", ".join(name for name, each in found.items() if each))


def _state_and_database(subject: Subject, state: IO[bytes], database: IO[bytes]) -> dict[Part, Entry]:
    slurm = subject.slurm_of(layout.ACCOUNTING)
    dump = subject.stream(subject.pod(layout.DATABASE), layout.DATABASE, scripts.DUMP_DATABASE)
    # gzip prints nothing until it has some tables, by when the dump's transaction has begun.
    database.write(next(dump, b""))
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(_state, subject, state)
        _copy(dump, database)
    holds = "accounts, limits, usage and the history of jobs"
    return {Part.STATE: saving.result(), Part.DATABASE: entry_for(database, holds, slurm)}


def _state(subject: Subject, file: IO[bytes]) -> Entry:
    controller, folder = subject.controller(), subject.conf.value("StateSaveLocation")
    config = controller.config()
    jobs = Counter(
        "finished" if job.ended else "queued" if job.is_queued else "running" for job in controller.jobs()
    )
    controller.ask(scripts.await_save(folder, SAVE_SECONDS))
    # slurmctld unlinks a file for a moment as it saves the next.
    for tries_left in reversed(range(_TRIES)):
        file.seek(0)
        file.truncate()
        try:
            pod = subject.pod(layout.CONTROLLER)
            _copy(subject.stream(pod, layout.CONTROLLER, scripts.pack_state(folder)), file)
            archive.require_whole(Part.STATE, file)
            break
        except (Trouble, *archive.DAMAGE) as why:
            if not tries_left:
                raise Trouble(f"slurmctld's state can't be copied: {str(why).rstrip('.')}.") from None
    holds = f"{counted(jobs['running'], 'job')} running and {jobs['queued']} queued"
    return entry_for(file, f"{holds}; the next is {config['NEXT_JOB_ID']}", config["SLURM_VERSION"])


def _copy(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    for piece in pieces:
        file.write(piece)
