"""The lab as a command inside it sees it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from conformance.lab import images
from conformance.lab.cache import fingerprint
from conformance.lab.programs import Word, pipe, run, step
from reconciler.findings import Trouble

CLUSTER = "slurmcd-lab"
CONTROL_PLANE = f"{CLUSTER}-control-plane"


@dataclass(frozen=True, slots=True)
class Lab:
    folder: Path  # Lasts as long as the lab does. SLURMCD_LAB names it.
    release: str
    offline: bool

    @classmethod
    def current(cls) -> "Lab":
        folder = Path(os.environ.get("SLURMCD_LAB", ""))
        if "SLURMCD_LAB" not in os.environ or not (folder / "lab.json").exists():
            raise Trouble("No lab is running here.", "Put `slurmcd lab run --` before the command.")
        return cls(folder, **json.loads((folder / "lab.json").read_text()))

    def save(self) -> None:
        (self.folder / "lab.json").write_text(json.dumps({"release": self.release, "offline": self.offline}))

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def kubectl(self, *arguments: Word, stdin: str = "") -> str:
        return run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)

    def nodes(self) -> list[str]:
        """kind's nodes, each of which is a container of the same name."""
        return run("kind", "get", "nodes", "--name", CLUSTER).split()

    def _lock_on(self, *names: str) -> FileLock:
        return FileLock(self.folder / f"{fingerprint(*names)}.lock")

    def image(self, release: str | None = None) -> str:
        """The name of a release's Slurm image in the engine, built if need be. Pods need `load` too."""
        release = release or self.release
        with self._lock_on(images.slurm_image(release)):
            return images.build_slurm(release, offline=self.offline)

    def image_for_slinky(self) -> str:
        """On the nodes too."""
        base = self.image(images.RELEASES[0])
        with self._lock_on(images.FOR_SLINKY):
            return self.load(images.build_for_slinky(base, offline=self.offline))

    def build(self, name: str, dockerfile: Path, context: Path) -> str:
        """Build an image in the engine. With no registry, its bases must be debian:SUITE-slim."""
        with self._lock_on(name):
            images.build(name, dockerfile, context, offline=self.offline)
        return name

    def load(self, *names: str) -> str:
        """Copy images from the engine to kind's nodes, unless they are there. Returns the first name."""
        with self._lock_on("load", *names):
            identity = run("docker", "image", "inspect", "--format={{.Id}}", *names).split()
            marks = [
                self.folder / f"loaded-{fingerprint(*pair)}" for pair in zip(names, identity, strict=True)
            ]
            if not all(mark.exists() for mark in marks):
                with step(f"Loading {names[0]} into kind"):
                    for node in self.nodes():
                        pipe(
                            ["docker", "save", *names],
                            ["docker", "exec", "-i", node, "ctr", "-n", "k8s.io", "images", "import", "-"],
                        )
                for mark in marks:
                    mark.touch()
        return names[0]
