"""Clusters as a release left them, in tests/released. The README there has the layout."""

import base64
import json
import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.support.released import RELEASED, RELEASES

TARGETS = ("native", "slinky", "managed", "helm")


@dataclass(frozen=True)
class Stored:
    commit: str
    target: str

    def __str__(self):
        return f"{self.commit}-{self.target}"

    @property
    def name(self):
        """Of the cluster and its namespace."""
        return f"old-{self.target}"

    @property
    def folder(self) -> Path:
        return RELEASED / self.commit / self.target

    @property
    def repository(self) -> Path:
        """The files of the live revision."""
        return self.folder / "live"

    def check_out(self, folder):
        return shutil.copytree(self.repository, folder, dirs_exist_ok=True)

    def read(self, file):
        return json.loads((self.folder / file).read_text(encoding="utf-8"))

    def objects(self):
        return [self.read("record.json"), self.read("branch.json"), *self.read("releases.json")]

    def record(self):
        return json.loads(self.read("record.json")["data"]["record.json"])

    def releases(self):
        """Unpacked, by digest."""
        return {
            each["metadata"]["name"].rpartition("-")[2]: json.loads(
                lzma.decompress(base64.b64decode(each["data"]["release.json.xz"]))
            )
            for each in self.read("releases.json")
        }

    def active_release(self):
        return self.releases()[self.record()["active"]]


STORED = [Stored(commit, target) for commit in RELEASES for target in TARGETS]
