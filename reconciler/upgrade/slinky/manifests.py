"""Resources that are written by hand: a Controller, and the NodeSets in the repository that name it."""

from collections.abc import Iterator

from reconciler.findings import Finding, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.repository import Manifest
from reconciler.upgrade.results import Result

ID = "resource-default"
_GROUP = "slinky.slurm.net/"


def rule(crossing: Crossing) -> Iterator[Result]:
    metadata = crossing.controller.get("metadata")
    if crossing.crosses("1.1") and (metadata.get("labels").entries or metadata.get("annotations").entries):
        message = "A Controller's labels and annotations now reach its pod, so a change restarts slurmctld."
        at = crossing.at(metadata.get("annotations"), metadata.get("labels"))
        yield warning("metadata-reaches-pods", at, message, "Don't put a commit's id or a date in them.")
    named = {*crossing.was.of_kind("Controller"), crossing.before.settings.get("controller").text} - {""}
    for each in crossing.repository.manifests("NodeSet"):
        is_one = each.value.get("kind").text == "NodeSet" and _GROUP in each.value.get("apiVersion").text
        if is_one and (not named or each.value.at("spec.controllerRef.name").text in named):
            yield from _node_set(crossing, each)


def _node_set(crossing: Crossing, manifest: Manifest) -> Iterator[Finding]:
    spec, name = manifest.value.get("spec"), manifest.value.at("metadata.name").text[:64]
    partition, strategy = spec.get("partition"), spec.get("updateStrategy")
    if crossing.crosses("1.1") and isinstance(partition.data, dict) and partition.get("enabled").is_null:
        message = (
            f"partition.enabled is now false by default, so NodeSet {name}, if made anew, has no partition. "
            "Jobs that name that partition would be refused."
        )
        yield warning(ID, manifest.at(partition), message, "Set it to true.")
    is_unpaced = (
        strategy.at("rollingUpdate.maxUnavailable").is_null and strategy.get("type").text != "OnDelete"
    )
    if crossing.crosses("1.1") and is_unpaced:
        message = f"NodeSet {name} will be drained and replaced a quarter at a time, not one by one."
        message += " Queued jobs will have that many fewer nodes during each update."
        yield warning(ID, manifest.at(spec), message, "Set updateStrategy.rollingUpdate.maxUnavailable: 1.")
    if crossing.crosses("1.2") and (taint := spec.get("taintKubeNodes")).data is True:
        message = f"taintKubeNodes is gone, so other pods may land on the Nodes of NodeSet {name}."
        message += " They would compete with its jobs."
        yield warning(ID, manifest.at(taint), message, "Remove it, and taint the Nodes yourself.")
