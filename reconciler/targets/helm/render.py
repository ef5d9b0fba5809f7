"""What can be said with no helm: the list of charts, and the Slurm files that SUNK's values stand for."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.findings import Finding, Origin, warning
from reconciler.render.node_sets import NodeSet, node_sets
from reconciler.render.partitions import partitions
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.render.settings import Setting, conf_line, in_order, layered, setting_of, settings_in
from reconciler.render.stock import slurm_config
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.helm.charts import charts_of

_HEADER = ("# slurmcd's reading of the values. The chart or its operator writes the real file.", None)


def render(spec: ClusterSpec) -> Rendered:
    findings = list(_without_effect(spec))
    if all(chart.role != "slurm" for chart in charts_of(spec)):
        message = "No chart or release is called slurm, so none gets the values, and Slurm is not verified."
        at = spec.settings.get("charts").origin or spec.origin
        findings.append(warning("no-slurm-chart", at, message, "Name the release or its folder slurm."))
        return Rendered(objects=[], files={}, findings=findings)
    reading = reading_of(spec)
    return replace(reading, findings=findings + reading.findings)


def reading_of(spec: ClusterSpec) -> Rendered:
    """The Slurm files that SUNK's chart is taken to make of the values."""
    findings: list[Finding] = []
    sets, found = node_sets(spec)
    cgroup = layered(settings_in(spec.values.at("slurmConfig.cgroupConfig"), findings))
    files = {"slurm.conf": _slurm_conf(spec, sets, findings), "cgroup.conf": _file(_lines(cgroup))}
    workers = [WorkerSet(name=each.name, image="", conf=each.conf, origin=each.origin) for each in sets]
    return Rendered(objects=[], files=files, workers=workers, findings=findings + found)


def _slurm_conf(spec: ClusterSpec, sets: list[NodeSet], findings: list[Finding]) -> SlurmFile:
    named = setting_of("ClusterName", spec.values.get("clusterName"), findings)
    # Without these two, the checks would take the file for a fragment.
    identity = [
        named if named and named.value else Setting("ClusterName", spec.name),
        Setting("SlurmctldHost", "controller"),
    ]
    made, found = partitions(spec, sets)
    findings += found
    return _file(
        [
            *_lines(layered(identity, slurm_config(spec, findings))),
            *((f"NodeSet={each.name} Feature={each.name}", each.origin) for each in sets),
            *(line for partition in made for line in partition.lines()),
        ]
    )


def _lines(settings: list[Setting]) -> list[tuple[str, Origin | None]]:
    return [(conf_line(each), each.origin) for each in in_order(settings)]


def _file(lines: list[tuple[str, Origin | None]]) -> SlurmFile:
    return SlurmFile.from_lines([_HEADER, *lines])


def _without_effect(spec: ClusterSpec) -> Iterator[Finding]:
    lines = [origin for text, origin in spec.extra_conf.lines() if text.partition("#")[0].strip()]
    for at in [*lines[:1], *(file.origin(1) for file in spec.files.values())]:
        message = "This file has no effect on the helm target, where only values reach the charts."
        yield warning("no-effect", at or spec.origin, message, "Move it to slurmConfig, or into a chart.")
