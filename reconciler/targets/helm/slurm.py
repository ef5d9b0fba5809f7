"""The Slurm that someone's chart runs: finding it, and seeing that it has the values."""

import time
from dataclasses import replace
from datetime import datetime

from reconciler.findings import Finding, errors_in
from reconciler.kube import pods
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.targets.base import Failure, Site, Waiting
from reconciler.targets.helm.settings import compare, missing_from, not_live
from reconciler.targets.operated.discovery import container_of, projection_of
from reconciler.targets.operated.slurmctld import Slurmctld

# How long an operator may take to pass a change on. SUNK's watcher looks once a minute.
OPERATOR_SECONDS = 300
# The keys that the guards read.
_GUARDED = (
    *("AuthType", "ClusterName", "CredType", "MaxJobCount", "MaxNodeCount", "ProctrackType", "SelectType"),
    *("StateSaveLocation", "SwitchType"),
)


def running(site: Site, container: str) -> list[Object]:
    """By the container's name. The labels that charts tend to use only spare a list of every worker."""
    for selector in (f"{labels.NAME} in ({container},controller,slurm-controller)", ""):
        found = site.kube.list("v1", "Pod", site.namespace, labels=selector)
        if found := [pod for pod in found if container_of(pod["spec"], container)]:
            return [pod for pod in found if pods.is_running(pod, container)]
    return []


class Slurm:
    def __init__(self, site: Site, pod: Object) -> None:
        self._site = site
        self._pod = pod
        self._slurmctld = Slurmctld(site, pod)
        self.controller = self._slurmctld.controller

    def _given(self) -> dict[str, str]:
        """What ConfigMaps put into its /etc/slurm."""
        return projection_of(self._site.kube, self._site.namespace, self._pod["spec"]).files

    def files(self) -> SlurmFiles:
        return {name: file for name, file in _files(self._given()).items() if name.endswith(".conf")}

    def activate(self, rendered: Rendered, again: bool) -> list[Finding]:
        given, found = self._given(), []
        if "slurm.conf" in given:
            for line in missing_from(_files(given), rendered.files):
                found += not_live(line, f"The controller's slurm.conf does not have this {line.key}.")
            found = found or self._slurmctld.load(given, rendered.files, again=again)
        if not errors_in(found):
            found += compare(rendered.files, self.controller.config(), self.controller.partitions())
        if not (wrong := errors_in(found)):
            return found
        is_the_charts = given.get("slurm.conf") == rendered.files["slurm.conf"].text
        if not is_the_charts and time.time() - self._last_written(rendered) < OPERATOR_SECONDS:
            raise Waiting(f"the operator to pass the values on: {wrong[0].message.rstrip('.')}")
        raise Failure(*wrong)

    def _last_written(self, rendered: Rendered) -> float:
        """Kept by Kubernetes, so that a daemon that restarts does not start the wait again."""
        found = (self._site.kube.get(Ref.of(each)) for each in rendered.objects)
        entries = [entry for each in found if each for entry in each["metadata"].get("managedFields", [])]
        times = [each["time"] for each in entries if each["manager"] == FIELD_MANAGER and "time" in each]
        return max((datetime.fromisoformat(each).timestamp() for each in times), default=0)

    def expected(self, rendered: Rendered, active: Rendered | None) -> Rendered:
        """Where slurm.conf is the operator's, what the values have never set stays as it is live."""
        views = [conf.effective(each.files) for each in (rendered, active) if each]
        config = self.controller.config()
        lines: list[str] = [
            f"{key}={config[key]}"
            for key in _GUARDED
            if config.get(key, "(null)") != "(null)"
            and not any(line.origin for view in views for line in view.all(key))
        ]
        theirs = conf.effective(self.files())
        lines += [line.text for line in theirs.nodes]
        # With nothing of ours to compare with, a partition that the values lack may be one that they remove.
        for name in theirs.partitions if active or not rendered.files else ():
            lines += [] if any(name in view.partitions for view in views) else [f"PartitionName={name}"]
        whole = SlurmFile.from_lines(
            [*rendered.files.get("slurm.conf", SlurmFile("")).lines(), *((each, None) for each in lines)]
        )
        return replace(rendered, files={**rendered.files, "slurm.conf": whole})


def _files(texts: dict[str, str]) -> dict[str, SlurmFile]:
    return {name: SlurmFile(text) for name, text in texts.items()}
