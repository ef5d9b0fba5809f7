"""vendor.nvidia.dcgm: telling NVIDIA's exporter which job has each GPU, by a file of that GPU's number."""

import shlex

from reconciler.findings import info
from reconciler.render.rendered import Object
from reconciler.slurm.files import SlurmFile
from reconciler.spec.value import Value
from reconciler.targets.slinky.chart.release import HelmRelease

_VOLUME = "dcgm-job-mapping"
# A script that failed would drain the node, which no metric is worth.
_SCRIPT = """#!/bin/sh
folder={folder}
IFS=,
for gpu in $SLURM_JOB_GPUS; do
    {action}
done
exit 0
"""
_ACTIONS = {
    "prolog": 'mkdir -p "$folder" && printf %s "$SLURM_JOB_ID" >"$folder/$gpu"',
    "epilog": 'rm -f "$folder/$gpu"',
}


def scripts(release: HelmRelease, when: str) -> dict[str, SlurmFile]:
    dcgm = release.values.at("vendor.nvidia.dcgm")
    if not dcgm.get("enabled").data or when not in _ACTIONS:
        return {}
    at = release.printer.at(dcgm.get("enabled"))
    message = "The prolog and the epilog for DCGM are slurmcd's own. They keep the same files as the chart's."
    release.printer.findings.append(info("differs-from-chart", at, message))
    text = _SCRIPT.format(folder=shlex.quote(dcgm.get("jobMappingDir").text), action=_ACTIONS[when])
    name = f"{when}-{dcgm.get('scriptPriority').text or '90'}-dcgm.sh"
    return {name: SlurmFile(text, (at,) * text.count("\n"))}


def add_volume(release: HelmRelease, node_set: Value, slurmd: Object, pod: Object) -> None:
    dcgm, is_new = release.values.at("vendor.nvidia.dcgm"), release.since("1.2")
    parts, kinds = (("slurmd", "podSpec"), ("limits", "requests")) if is_new else (("slurmd",), ("limits",))
    gpus = (node_set.get(part, "resources", kind, "nvidia.com/gpu").data for part in parts for kind in kinds)
    if dcgm.get("enabled").data and any(gpus):
        path = dcgm.get("jobMappingDir").text
        _put(slurmd.setdefault("volumeMounts", []), {"mountPath": path})
        _put(pod.setdefault("volumes", []), {"hostPath": {"path": path, "type": "DirectoryOrCreate"}})


def _put(named: list[Object], fields: Object) -> None:
    if found := [each for each in named if each.get("name") == _VOLUME]:
        found[0].update(fields)
    else:
        named.append({"name": _VOLUME, **fields})
