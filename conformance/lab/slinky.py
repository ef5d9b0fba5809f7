"""Slinky's real operator and webhook in the lab, and a Slurm image that they can run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from conformance.lab.programs import run, step, succeeds
from conformance.lab.running import Lab
from reconciler.findings import Trouble

CHARTS, IMAGE = "SLURMCD_SLINKY_CHARTS", "SLURMCD_SLINKY_IMAGE"
_PUBLISHED, _PUBLISHED_VERSION = "ghcr.io/slinkyproject", "1.2.1"
_NAMESPACE = "slinky"
_KINDS = ("accountings", "controllers", "loginsets", "nodesets", "restapis", "tokens")


@dataclass(frozen=True)
class Slinky:
    # A folder that holds the charts, or the registry that does.
    charts: str
    version: str
    # The operator's, with no tag. The webhook's has "-webhook" after it, and the tag of both is the version.
    repository: str

    @classmethod
    def named(cls, lab: Lab | None = None) -> "Slinky":
        """By the environment, or else the published one."""
        charts, repository = os.environ.get(CHARTS), os.environ.get(IMAGE)
        if lab and lab.offline and not (charts and repository):
            fix = f"Name its helm/ folder in {CHARTS}, and its image in {IMAGE}."
            raise Trouble("No registry can be reached for Slinky's operator.", fix)
        repository = repository or f"{_PUBLISHED}/slurm-operator"
        if not charts:
            return cls(f"oci://{_PUBLISHED}/charts", _PUBLISHED_VERSION, repository)
        chart = Path(charts, "slurm-operator", "Chart.yaml")
        if not chart.is_file():
            raise Trouble(f"There is no {chart}.", f"Name the helm/ folder of Slinky's source in {CHARTS}.")
        return cls(charts, yaml.safe_load(chart.read_text(encoding="utf-8"))["version"], repository)

    @property
    def release(self) -> str:
        return self.version.rpartition(".")[0]

    def chart(self, name: str) -> list[str]:
        """As helm's arguments."""
        return [f"{self.charts}/{name}", f"--version={self.version}"]

    def _is_installed(self, lab: Lab) -> bool:
        selector = f"--selector=helm.sh/chart=slurm-operator-{self.version}"
        return bool(
            lab.kubectl("get", "deployments", f"--namespace={_NAMESPACE}", selector, "-oname").strip()
        )

    @contextmanager
    def installed(self, lab: Lab) -> Iterator["Slinky"]:
        """It serves every namespace, and replaces the CRDs. So nothing else may be using those."""
        if self._is_installed(lab):
            yield self
            return
        names = {"operator": self.repository, "webhook": f"{self.repository}-webhook"}
        helm = ("helm", f"--kubeconfig={lab.kubeconfig}", f"--namespace={_NAMESPACE}")
        options = ["certManager.enabled=false", "crds.enabled=true"]
        for part, name in names.items():
            if succeeds("docker", "image", "inspect", f"{name}:{self.version}"):
                lab.load(f"{name}:{self.version}")
            options += [f"{part}.image.repository={name}", f"{part}.leaderElection=false"]
        crds = ("delete", "crd", "--ignore-not-found", *(f"{kind}.slinky.slurm.net" for kind in _KINDS))
        try:
            with step(f"Installing Slinky {self.version}"):
                lab.kubectl(*crds)
                install = ("install", "operator", *self.chart("slurm-operator"), "--create-namespace")
                run(*helm, *install, "--wait", "--set", ",".join(options))
            yield self
        finally:
            succeeds(*helm, "uninstall", "operator", "--wait")
            lab.kubectl(*crds)
