"""Where a run takes place: in the lab, or on a cluster that the user names."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from docker.errors import DockerException

from conformance.lab.programs import run, step, succeeds
from conformance.lab.running import Lab
from conformance.lab.tools import fetch_tools
from conformance.operators import Operator
from conformance.operators.native import Native
from conformance.subjects.hosts import RUN_LABEL, host_for
from reconciler.findings import Trouble
from reconciler.preflight.image import SEARCH_PATH


@dataclass(frozen=True)
class Found:
    version: str
    slurm_uid: int

    @property
    def release(self) -> str:
        return self.version[:5]


def lab_image(image: str | None, release: str | None, operator: Operator | None = None) -> tuple[str, str]:
    """The image's own name, and the name by which both the lab's engine and its nodes have it."""
    lab = Lab.current()
    os.environ["KUBECONFIG"] = str(lab.kubeconfig)
    if image is None:
        built = (operator or Native()).image(lab, release)
        return built, built
    if not succeeds("docker", "image", "inspect", "--", image):
        with step(f"Pulling {image}"):
            run("docker", "pull", "--", image)
    # kubelet would ask a registry again about a :latest.
    identity = run("docker", "image", "inspect", "--format={{.Id}}", "--", image).strip()
    alias = f"localhost/slurmcd-conformance:{identity[-12:]}"
    run("docker", "tag", "--", image, alias)
    return image, lab.load(alias)


@contextmanager
def existing_cluster(kubeconfig: Path | None, context: str | None) -> Iterator[None]:
    """Every program of the run then sees that one context, and no other."""
    if not shutil.which("kubectl"):
        os.environ["PATH"] += f"{os.pathsep}{fetch_tools().bin}"
    flags = [f"--kubeconfig={kubeconfig}"] * bool(kubeconfig) + [f"--context={context}"] * bool(context)
    with TemporaryDirectory(prefix="slurmcd-conformance-") as folder:
        alone = Path(folder, "kubeconfig")
        alone.write_text(run("kubectl", "config", "view", "--minify", "--flatten", *flags), encoding="utf-8")
        os.environ["KUBECONFIG"] = str(alone)
        yield


def kubernetes_version() -> str:
    return str(json.loads(run("kubectl", "get", "--raw=/version", "--request-timeout=30s"))["gitVersion"])


@contextmanager
def scratch_space(prefix: str, scenarios: set[str], *, in_lab: bool) -> Iterator[None]:
    """The run's own namespace. With it goes whatever a run that was cut short has left."""
    run("kubectl", "create", "namespace", prefix)
    try:
        yield
    finally:
        namespaces = [prefix, *(f"{prefix}-{name}" for name in scenarios)]
        succeeds("kubectl", "delete", "namespace", "--ignore-not-found", "--wait=false", *namespaces)
        if in_lab and (
            left := run("docker", "ps", "--all", "--quiet", f"--filter=label={RUN_LABEL}={prefix}")
        ):
            succeeds("docker", "rm", "--force", *left.split())


def probe(image: str, prefix: str, *, in_lab: bool) -> Found:
    fix = "Use an image with sh, slurmctld, slurmd, Slurm's commands and a user named slurm."
    try:
        with host_for(image, prefix, in_lab=in_lab) as host:
            said = host.run(f"{SEARCH_PATH}; slurmctld -V && id -u slurm", timeout=120)
    except (RuntimeError, DockerException) as error:
        raise Trouble(f"The image can't be started: {error}", fix) from None
    if not (found := re.fullmatch(r"\S+ (\d\d\.\d\d\.\S+)\n(\d+)\n", said.out)):
        raise Trouble(f"The image can't run Slurm: {(said.err or said.out).strip()[-300:]}.", fix)
    return Found(found[1], int(found[2]))
