"""The Slurm that someone's chart runs: finding it, and seeing that it has the values."""

import time
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

from reconciler.cluster.controller import Reconfigure
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, errors_in
from reconciler.guards.change import Change
from reconciler.kube import pods
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.slurm.compare import compare, not_live
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.targets.helm.settings import missing_from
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

    @cached_property
    def _given(self) -> dict[str, str]:
        """What ConfigMaps put into its /etc/slurm."""
        return projection_of(self._site.kube, self._site.namespace, self._pod["spec"]).files

    def files(self) -> SlurmFiles:
        return {name: file for name, file in _files(self._given).items() if name.endswith(".conf")}

    def has_loaded(self, rendered: Rendered) -> bool:
        """Where no ConfigMap gives it its slurm.conf, reloading is left to whatever does."""
        if "slurm.conf" not in self._given:
            return True
        found = [
            not_live(f"The controller's slurm.conf does not have this {line.key}.", line.origin)
            for line in missing_from(_files(self._given), rendered.files)
            if line.origin
        ]
        self._insist(rendered, found)
        return self._slurmctld.has_loaded(self._given, rendered.files)

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        warnings = self._slurmctld.activate(reconfigure) if "slurm.conf" in self._given else []
        self._insist(
            rendered, compare(rendered.files, self.controller.config(), self.controller.partitions())
        )
        return warnings

    def _insist(self, rendered: Rendered, found: list[Finding]) -> None:
        if not (wrong := errors_in(found)):
            return
        is_the_charts = self._given.get("slurm.conf") == rendered.files["slurm.conf"].text
        if not is_the_charts and time.time() - self._last_written(rendered) < OPERATOR_SECONDS:
            raise Waiting(f"the operator to pass the values on: {wrong[0].message.rstrip('.')}")
        raise Failure(*wrong)

    def _last_written(self, rendered: Rendered) -> float:
        """Kept by Kubernetes, so that a daemon that restarts does not start the wait again."""
        found = (self._site.kube.get(Ref.of(each)) for each in rendered.objects)
        entries = [entry for each in found if each for entry in each["metadata"].get("managedFields", [])]
        times = [each["time"] for each in entries if each["manager"] == FIELD_MANAGER and "time" in each]
        return max((datetime.fromisoformat(each).timestamp() for each in times), default=0)

    def operators_lines(self, change: Change, config: Mapping[str, str]) -> list[str]:
        """Where slurm.conf is the operator's, what the values have never set stays as it is live."""
        rendered, active = change.after.rendered, change.known_before if change.ours else None
        views = [change.new, change.old] if active else [change.new]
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
        return lines


def _files(texts: dict[str, str]) -> dict[str, SlurmFile]:
    return {name: SlurmFile(text) for name, text in texts.items()}
