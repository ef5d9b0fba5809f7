"""Kubernetes workloads in the repository whose Pods queue in Slurm, through SUNK's scheduler."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reconciler.spec.value import Value, names_between_commas
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.repository import Manifest

# Without a name in the values, SUNK's is RELEASE-scheduler, and the release's name is not known here.
_OTHER_SCHEDULERS = re.compile(r"(default|kai|runai|koord|scheduler-plugins|slurm-bridge)-scheduler")


@dataclass(frozen=True)
class Workload:
    manifest: Manifest
    # The specs of those of its Pods that name the scheduler.
    pods: list[Value]

    @property
    def kind(self) -> str:
        return self.manifest.value.get("kind").text

    @property
    def title(self) -> str:
        return f"{self.kind} {self.manifest.value.at('metadata.name').text}".strip()[:120] or "This Pod"


def workloads(crossing: Crossing) -> Iterator[Workload]:
    for manifest in crossing.repository.manifests("schedulerName") if crossing.has_scheduler else ():
        pods = [each for each in manifest.maps() if _is_ours(crossing, each.get("schedulerName"))]
        if pods and _is_in_scope(crossing, manifest.value.at("metadata.namespace").text):
            yield Workload(manifest, pods)


def _is_ours(crossing: Crossing, name: Value) -> bool:
    if configured := crossing.given("scheduler.config.scheduler.name").text:
        return name.text == configured
    return name.text.endswith("-scheduler") and not _OTHER_SCHEDULERS.fullmatch(name.text)


def _is_in_scope(crossing: Crossing, namespace: str) -> bool:
    scope = crossing.after.values.at("scheduler.scope")
    listed = [name for name, _ in names_between_commas(scope.get("namespaces"))]
    return scope.get("type").text != "namespace" or not listed or not namespace or namespace in listed
