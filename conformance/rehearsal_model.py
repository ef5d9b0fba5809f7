"""A cluster scaled down until it fits the lab: its Slurm settings, partitions and node sets, and no more."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from conformance.driver import merged
from conformance.lab.images import REPOSITORY
from reconciler.cli.init import starter_files
from reconciler.findings import Finding
from reconciler.render.node_sets import NodeSet, node_sets
from reconciler.slurm.conf import parse
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml
from reconciler.upgrade.rehearsal import Rehearsal

WORKERS = 2
# The user's own partitions may be closed to root, or to jobs as small as ours.
PARTITION = "rehearsal"

# These reach hosts, programs, plugins or amounts of memory that the lab does not have.
_NOT_IN_THE_LAB = re.compile(
    "accountingstor|acctgather|jobacctgather|jobcomp|jobsubmit|clifilter|mail|mpi|proctrack|task"
    "|prolog|epilog|srun(pro|epi)|resv(pro|epi)|.*program$|.*prog$|jobcontainer|namespace|plug|poweraction"
    "|(def|max)mem|defcpu|clustername|statesave|auth|cred|slurmctld(host|addr)|nodename|downnodes|include"
    "|cgroupconfig",
    re.IGNORECASE,
)
# The other fields that 8.2 starts to apply name profiles on the node.
_PORTABLE_FIELDS = ("allowPrivilegeEscalation", "readOnlyRootFilesystem")


@dataclass
class Model:
    """Plain data, since it may have to reach a lab in another process."""

    sunk: list[str]
    slurm: list[str]
    values: dict[str, Any]
    # What the operator does on its own in the new release, as values for the native target.
    upgrade: dict[str, Any]
    extra_conf: list[str]
    notes: list[str]

    def files(self, *, upgraded: bool) -> dict[str, str]:
        sunk, slurm = self.sunk[upgraded], self.slurm[upgraded]
        image = {"slurmCluster": {"spec": {"slurmImage": {"repository": REPOSITORY, "tag": slurm}}}}
        values = self.values | image
        for key, changes in self.upgrade.items() if upgraded else ():
            values[key] = merged(values[key], changes)
        return {
            "cluster.yaml": yaml.safe_dump({"sunk": sunk, "slurm": slurm}),
            "values.yaml": yaml.safe_dump(values, sort_keys=False),
            "extra.conf": "".join(f"{line}\n" for line in self.extra_conf),
        }

    def without(self, findings: list[Finding]) -> bool:
        """Leave out the lines that the lab's Slurm refused before any upgrade. False if there is none."""
        count = len(self.notes)
        written, _ = parse_yaml("values.yaml", self.files(upgraded=False)["values.yaml"])
        for finding in findings:
            if finding.file.endswith("/extra.conf") and finding.line <= len(self.extra_conf):
                name = f"{self.extra_conf[finding.line - 1].partition('=')[0]} in extra.conf"
                self.extra_conf[finding.line - 1] = ""
            elif finding.file.endswith("/values.yaml") and (path := _key_on(written, finding.line)):
                name, section = ".".join(path), self.values
                for key in path[:-1]:
                    section = section.get(key, {})
                section.pop(path[-1], None)
            else:
                continue
            self.notes.append(f"Left out {name}, which the lab refuses before the upgrade: {finding.message}")
        return len(self.notes) > count


def model_of(rehearsal: Rehearsal, slurm_before: str, slurm_after: str) -> Model:
    spec = rehearsal.after
    values = yaml.safe_load(starter_files()["values.yaml"])
    settings = {key: _as_typed(value) for key, value in spec.given.get("slurmConfig").entries.items()}
    dropped = [key for key, value in settings.items() if value and _NOT_IN_THE_LAB.match(key)]
    values["slurmConfig"] = {key: settings[key] for key in settings if key not in dropped} | values[
        "slurmConfig"
    ]
    lines = parse(spec.extra_conf)
    dropped += [line.key for line in lines if _NOT_IN_THE_LAB.match(line.key)]
    own_partition = {PARTITION: {"enabled": True, "config": {"Nodes": "ALL"}}}
    values["partitions"] = (_as_typed(spec.given.get("partitions")) or {}) | own_partition
    sets = node_sets(spec)[0]
    if sets:
        values["compute"]["nodes"] = _small_sets(sets, values["compute"]["nodes"]["cpu"]["resources"])
    counts = ", ".join(f"{name} {each['replicas']}" for name, each in values["compute"]["nodes"].items())
    notes = [
        f"Workers ({counts}) have 512Mi with 64Mi reserved, and no GPUs, volumes or placement rules.",
        "Capabilities are dropped, SYS_RESOURCE among them, since not every lab can grant them, and cgroups "
        "are off. OOM containment is not exercised.",
        "Login, accounting, REST, the scheduler, the syncer and sidecars don't run.",
        "The topology is made from the lab's own nodes, not from your fabric.",
        f"The images are the lab's stock Slurm, and the jobs run in an added partition, {PARTITION}.",
    ]
    if dropped:
        notes.append(f"Left out, or set to the lab's own: {', '.join(dict.fromkeys(dropped))}.")
    if spec.files:
        notes.append("The cluster's files/ are not delivered, so none of its scripts runs.")
    return Model(
        [rehearsal.before.sunk, spec.sunk],
        [slurm_before, slurm_after],
        values,
        _operators_part(rehearsal, spec),
        [part for line in lines if not _NOT_IN_THE_LAB.match(line.key) for part in line.text.split("\n")],
        notes,
    )


def _small_sets(sets: list[NodeSet], resources: dict[str, Any]) -> dict[str, Any]:
    """Every set stays, since partitions name them. The first ones share the workers."""
    staffed = ([each for each in sets if each.replicas != 0] or sets)[:WORKERS]
    small = {}
    for each in sets:
        kept = {key: _as_typed(each.values.get(key)) for key in ("createPartition", "partitionConfig")}
        small[each.name] = {
            "enabled": True,
            "replicas": min(each.replicas or 1, WORKERS // len(staffed)) if each in staffed else 0,
            "staticFeatures": list(each.features[1:]),
            "resources": {kind: dict(amounts) for kind, amounts in resources.items()},
            **({"realMemory": 256} if each.values.get("realMemory").text else {}),
            **{key: value for key, value in kept.items() if value is not None},
        }
    return small


def _operators_part(rehearsal: Rehearsal, spec: ClusterSpec) -> dict[str, Any]:
    """An annotation makes the native target restart what the release notes say is restarted."""
    restarts = {"annotations": {"slurmcd.io/rehearsed-sunk": spec.sunk}}
    upgrade: dict[str, Any] = {"controller": {}, "compute": dict(restarts)}
    if any(each.subject == "slurmctld" for each in rehearsal.differences):
        upgrade["controller"] |= restarts
    for owner, changes in upgrade.items():
        fields = spec.given.get(owner, "securityContext").entries
        changes["securityContext"] = {key: fields[key].data for key in _PORTABLE_FIELDS if key in fields}
    return upgrade


def _as_typed(value: Value) -> Any:
    """As `plain`, but Slurm gets the user's own text: YES and 0027, not true and 23."""
    if isinstance(value.data, dict):
        return {key: _as_typed(each) for key, each in value.data.items()}
    if isinstance(value.data, list):
        return [_as_typed(each) for each in value.data]
    return value.data if value.is_null or value.text in ("true", "false") else value.text


def _key_on(value: Value, line: int, path: tuple[str, ...] = ()) -> tuple[str, ...] | None:
    """The path of the user's Slurm setting or partition that is on this line."""
    for key, each in value.entries.items():
        here = (*path, key)
        is_users = path[:1] in (("slurmConfig",), ("partitions",)) or "partitionConfig" in path
        if is_users and each.origin and each.origin.line == line:
            return here
        if found := _key_on(each, line, here):
            return found
    return None
