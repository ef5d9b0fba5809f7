"""Keeping each worker's features in step with the labels of its Node."""

import re
from collections.abc import Collection, Mapping

from reconciler.cluster.stops import Waiting
from reconciler.components.node_labels.feature import NodeLabels
from reconciler.components.tending import Visit
from reconciler.findings import Finding, first_few, warning
from reconciler.kube.ref import Object
from reconciler.render.node_sets import FEATURE
from reconciler.slurm.queue import name_jobs
from reconciler.workloads.objects import main_container


def features_from(labels: Mapping[str, str], prefixes: Mapping[str, str]) -> set[str]:
    return {prefix + labels[label] for label, prefix in prefixes.items() if labels.get(label)}


def tend(visit: Visit) -> list[Finding]:
    pool, site = visit.pool, visit.site
    now = visit.rendered.details.get(NodeLabels.name, {})
    before = visit.good.details.get(NodeLabels.name, {}) if visit.good else {}
    for each in pool.sleepers:
        # It is on no Node, so nothing tells which label gave it which feature.
        if each.node and before.get(each.node_set, {}).items() - now.get(each.node_set, {}).items():
            _still_asked_for(visit, each.node.features - {*_static_features(each.pod)})
    workers = [each for each in pool.workers if each.node_set in {*now, *before} and each.is_registered]
    if not workers:
        return []
    found = site.kube.list("v1", "Node", metadata_only=True)
    hosts = {each["metadata"]["name"]: each["metadata"].get("labels", {}) for each in found}
    # A set's name is the feature by which Slurm puts a node in that set's partition.
    taken, refused = {each.name for each in visit.rendered.workers}, set()
    changes: dict[str, list[str]] = {}
    for worker in workers:
        labels, static = hosts.get(worker.pod["spec"]["nodeName"]), _static_features(worker.pod)
        if labels is None or worker.node is None:
            continue
        dynamic = features_from(labels, now.get(worker.node_set, {})) - {*static}
        refused |= dynamic & taken
        wanted = [*static, *sorted(dynamic - taken)]
        dropped = features_from(labels, before.get(worker.node_set, {})) & worker.node.features
        wanted += _still_asked_for(visit, dropped - {*wanted})
        if {*wanted} != worker.node.features:
            changes.setdefault(",".join(wanted), []).append(worker.name)
    for features, names in changes.items():
        pool.update(names, f"AvailableFeatures={features}", f"ActiveFeatures={features}")
    message = (
        f"A label would give workers the feature {first_few(sorted(refused), 3)}, which names a node set."
    )
    fix = "It is left out. Give that label a prefix under dynamicFeatures."
    return [warning("feature-taken", site.origin, message, fix)] if refused else []


def _still_asked_for(visit: Visit, dropped: Collection[str]) -> list[str]:
    """A commit takes no feature away while a queued job asks for it, and waits for that job."""
    kept = []
    for feature in sorted(dropped):
        queued = (job for job in visit.pool.jobs if job.is_queued)
        if jobs := [job for job in queued if feature in FEATURE.findall(job.constraint)]:
            what = f"{name_jobs(jobs)} to start, since the feature {feature} is to go"
            if what not in map(str, visit.waits):
                visit.waits.append(Waiting(what, for_jobs=True))
            kept.append(feature)
    return kept


def _static_features(pod: Object) -> list[str]:
    """The pod's own, which for an outdated one are not the spec's."""
    conf = next(
        each["value"] for each in main_container(pod["spec"])["env"] if each["name"] == "SLURMCD_NODE"
    )
    return str(re.findall(r"\bFeatures=(\S+)", conf)[0]).split(",")
