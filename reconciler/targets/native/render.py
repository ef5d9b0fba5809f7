"""A spec as Slurm's files and plain Kubernetes objects."""

import re
from collections import Counter

from reconciler.components.render import Components
from reconciler.digest import digest
from reconciler.findings import Finding, Origin, error, info, warning
from reconciler.render.node_sets import NodeSet, node_sets
from reconciler.render.rendered import MAX_CONFIG_MAP_BYTES, Object, Rendered, WorkerSet
from reconciler.render.slurm_files import slurm_files
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.native import controller, workers
from reconciler.topology.stored import first_topology
from reconciler.workloads import layout, s6
from reconciler.workloads.objects import config_maps, main_container, state_volume

# A reconfigure shows a new value for these and goes on with the old one, or leaves the daemons at odds.
_BOTH_RESTART = ("AuthType", "ClusterName", "CredType", "PluginDir", "StateSaveLocation", "SwitchType")
_CONTROLLER_RESTARTS = (*_BOTH_RESTART, "SelectType")
_WORKERS_RESTART = (*_BOTH_RESTART, "JobContainerType", "NamespaceType", "ProctrackType")


def owned_keys(cluster: str) -> dict[str, str | None]:
    service = layout.controller_name(cluster)
    return {
        "SlurmctldHost": f"{service}-0({service})",
        "SlurmctldAddr": None,
        "SlurmctldPort": str(layout.CONTROLLER_PORT),
        "SlurmctldPidFile": f"{layout.RUN}/slurmctld.pid",
        "SlurmctldLogFile": f"{layout.LOGS}/slurmctld.log",
        "SlurmUser": "slurm",
        "SlurmdPort": str(layout.WORKER_PORT),
        "SlurmdPidFile": f"{layout.RUN}/slurmd.pid",
        "SlurmdLogFile": f"{layout.LOGS}/slurmd.log",
        "SlurmdSpoolDir": layout.WORKER_SPOOL,
        "SlurmdUser": "root",
        "AuthAltParameters": f"jwt_key={layout.JWT_KEY}",
    }


def render(spec: ClusterSpec) -> Rendered:
    sets, findings = node_sets(spec)
    components = Components(spec, sets, findings)
    files, found = slurm_files(spec, sets, owned_keys(spec.name), components.defaults, components.options)
    files, topology, found_in_topology = first_topology(spec, files)
    components.add_objects(files)
    files = {**files, **components.files}
    view = conf.effective(files)
    cgroup_plugin = conf.effective(files, "cgroup.conf").value("CgroupPlugin")
    worker_keys = digest([cgroup_plugin, *map(view.value, _WORKERS_RESTART)])
    control = controller.stateful_set(spec, digest([*map(view.value, _CONTROLLER_RESTARTS)]))
    s6_script = s6.script(spec.values.at("compute.s6"), spec.origin, findings)
    pools = [workers.stateful_set(spec, each, worker_keys, s6_script) for each in sets]
    control_pod = control["spec"]["template"]["spec"]
    volume = state_volume(spec)
    max_unavailable = spec.values.at("compute.maxUnavailable").text
    findings += [
        *found,
        *found_in_topology,
        *_size_errors(spec, files),
        *_state_errors(spec, view, main_container(control_pod)["volumeMounts"]),
        *_count_findings(spec, sets, max_unavailable),
    ]
    lines = {
        **components.origins,
        ("StatefulSet", control["metadata"]["name"]): spec.given.get("controller").origin,
        (volume["kind"], volume["metadata"]["name"]): spec.given.at("controller.stateVolume").origin,
        **{("StatefulSet", layout.workers_name(spec.name, each.name)): each.origin for each in sets},
    }
    origins = {key: origin for key, origin in lines.items() if origin}
    objects = [
        *config_maps(spec, files),
        *components.objects,
        volume,
        controller.service(spec),
        control,
        workers.service(spec),
        workers.disruption_budget(spec),
        *pools,
    ]
    components.fit(objects)
    findings += [*components.unreached(objects, origins), *_name_errors(spec, objects, origins)]
    return Rendered(
        objects=objects,
        files=files,
        controller_image=main_container(control_pod)["image"],
        controller_pod=control_pod,
        workers=[
            WorkerSet(
                name=each.name,
                image=main_container(pod)["image"],
                conf=each.conf,
                origin=each.origin,
                pod=pod,
                replicas=each.replicas,
            )
            for each, pod in zip(sets, (pool["spec"]["template"]["spec"] for pool in pools), strict=True)
        ],
        details={
            "maxUnavailable": max_unavailable,
            "workerRestartKeys": worker_keys,
            **({"backsUp": False} if spec.settings.get("backupBeforeUpgrade").data is False else {}),
            **topology,
            **components.details,
        },
        findings=findings,
        origins=origins,
    )


def _name_errors(
    spec: ClusterSpec, objects: list[Object], origins: dict[tuple[str, str], Origin]
) -> list[Finding]:
    counts = Counter(each["metadata"]["name"] for each in objects if each["kind"] == "StatefulSet")
    return [
        error(
            "bad-node-set-name",
            origins.get(("StatefulSet", name), spec.origin),
            f"This node set and another part of the cluster would both be named {name}.",
            "Rename the set.",
        )
        for name, count in counts.items()
        if count > 1
    ]


def _size_errors(spec: ClusterSpec, files: SlurmFiles) -> list[Finding]:
    sizes = {path: len(file.text.encode()) + 3 * len(path) for path, file in files.items()}
    if sum(sizes.values()) <= MAX_CONFIG_MAP_BYTES:
        return []
    largest = max(sizes, key=sizes.__getitem__)
    origin = next(filter(None, reversed(files[largest].origins)), spec.origin)
    message = (
        f"Slurm's files come to {sum(sizes.values()) >> 10} KiB ({largest} has {sizes[largest] >> 10}), "
        f"and a ConfigMap holds {MAX_CONFIG_MAP_BYTES >> 10}."
    )
    return [error("too-large", Origin(origin.file), message, "Move large files to an image or a volume.")]


def _state_errors(spec: ClusterSpec, view: conf.Effective, mounts: list[dict[str, str]]) -> list[Finding]:
    line = view.get("StateSaveLocation")
    lasting = [
        str(each["mountPath"])
        for each in mounts
        if each.get("mountPath")
        and (each.get("name") == "slurmcd-state" or not each.get("name", "").startswith("slurmcd-"))
    ]
    if line and any(f"{line.value}/".startswith(f"{path.rstrip('/')}/") for path in lasting):
        return []
    message = "StateSaveLocation is on no volume, so every job would be lost when the controller restarts."
    fix = f"Use a folder in {layout.STATE_VOLUME}, or in one of controller.volumeMounts."
    return [error("state-not-on-volume", (line and line.origin) or spec.origin, message, fix)]


def _count_findings(spec: ClusterSpec, sets: list[NodeSet], max_unavailable: str) -> list[Finding]:
    found = [
        info(
            "replicas-unset",
            each.origin,
            f"Node set {each.name} has no replicas, so it gets one pod.",
            "Set replicas.",
        )
        for each in sets
        if each.replicas is None
    ]
    if not re.fullmatch(r"[0-9]{1,6}%?", max_unavailable):
        at = spec.values.at("compute.maxUnavailable").origin or spec.origin
        message = f"compute.maxUnavailable is {max_unavailable!r}."
        found.append(
            error("bad-quantity", at, message, "Write a whole number of pods, or a share such as 10%.")
        )
    for key in ("controller", "accounting"):
        if (replicas := spec.values.get(key, "replicas")).origin and replicas.text != "1":
            message = f"The native target always runs one {key} pod."
            found.append(warning("no-effect", replicas.origin, message, f"Remove {key}.replicas."))
    return found
