"""The daemon's secrets. They have no flags, since any user of the machine can read a command line."""

import os
from dataclasses import dataclass
from pathlib import Path

from reconciler.findings import Trouble


@dataclass(frozen=True)
class Secrets:
    """A folder with one file for each, such as a mounted Secret. Read at each use, so they can rotate."""

    folder: Path | None = None

    def file(self, name: str) -> Path | None:
        if self.folder is None or not (self.folder / name).is_file():
            return None
        return self.folder.absolute() / name

    def text(self, name: str) -> str:
        """With no file `webhook-secret`, the variable SLURMCD_WEBHOOK_SECRET; with neither, nothing."""
        try:
            if file := self.file(name):
                return file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise Trouble(f"Can't read {error.filename}: {error.strerror}.") from None
        return os.environ.get("SLURMCD_" + name.upper().replace("-", "_"), "").strip()
