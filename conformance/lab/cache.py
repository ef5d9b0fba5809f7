"""Where downloads and built things are kept between runs."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

_KEPT_SECONDS = 14 * 86400


def cache_dir() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "slurmcd"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(*inputs: str | Path) -> str:
    """A short name that changes whenever a text, a file or a folder's files do."""
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(item.encode() + b"\0")
            continue
        for file in [item] if item.is_file() else sorted(item.rglob("*")):
            if file.is_file():
                digest.update(str(file.relative_to(item)).encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def cached(name: str, version: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, built once however many processes ask at a time.

    A build that is cut short leaves no mark of completion, so the next one starts again.
    """
    folder = cache_dir() / f"{name}-{version}"
    complete = folder.with_name(f"{folder.name}.complete")
    with FileLock(cache_dir() / f"{name}.lock"):
        if not (complete.exists() and folder.exists()):
            complete.unlink(missing_ok=True)
            _discard_stale(name)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
        complete.touch()
    return folder


def _discard_stale(name: str) -> None:
    """Builds that were cut short, or have long gone unused. One may take gigabytes."""
    for folder in cache_dir().glob(f"{name}-{'[0-9a-f]' * 12}"):
        complete = folder.with_name(f"{folder.name}.complete")
        if not complete.exists() or time.time() - complete.stat().st_mtime > _KEPT_SECONDS:
            complete.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
