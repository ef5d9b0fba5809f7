"""A plain slurm.conf as a spec for the native target, with none of SUNK's defaults slipped in."""

import json
from dataclasses import replace
from typing import Any

from reconciler.findings import Origin, Refusal, error
from reconciler.importing.nodes import Layout
from reconciler.importing.result import Imported
from reconciler.importing.siblings import Folder, copy_scripts, copy_siblings
from reconciler.redaction import holds_secret
from reconciler.render.global_settings import CONFIGLESS
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.keys import keys_of
from reconciler.spec import sunk_versions
from reconciler.spec.load import load_cluster
from reconciler.spec.memory import MemoryTree
from reconciler.targets.native.render import owned_keys, render

_RECORDS = ("nodename", "nodeset", "partitionname")
# Beside the target's own keys, these say where things were on the old machines.
_PLACES = ("controlmachine", "controladdr", "backupcontroller", "backupaddr", "statesavelocation")
_NAME_HOSTS = ("downnodes", "frontendname", "suspendexcnodes")
# The defaults that stay, because nodes that are pods need them.
_NEEDED = {
    "statesavelocation": "the state is on a volume",
    "maxnodecount": "pods join as dynamic nodes",
    "treewidth": "dynamic nodes are reached directly",
    "returntoservice": "a pod that restarts must come back",
    "clustername": "Slurm needs a name",
    "authtype": "it needs no munge",
    "credtype": "it goes with AuthType",
    "cgroupplugin": "the machines' cgroups are not known",
    "ignoresystemd": "a pod has no systemd",
}


def from_slurm_conf(folder: Folder, file: str, cluster: str, release: str) -> Imported:
    at = Origin(folder.shown(file))
    imported = Imported(
        {"cluster.yaml": {"target": "native", "sunk": sunk_versions.DEFAULT, "slurm": release}}
    )
    view = _view(folder.directives(file, imported))
    if not (view.nodes or view.partitions or view.settings.keys() & keys_of(release).keys()):
        message = "This file has none of slurm.conf's settings."
        raise Refusal(error("nothing-to-import", at, message, "Give a slurm.conf, or values as .yaml files."))
    cgroup = _view(folder.directives("cgroup.conf", imported) if folder.has("cgroup.conf") else [])
    _drop_what_pods_replace(view, cluster, at, imported)
    settings = _settings(view, release, "slurm.conf", at, imported)
    cgroup_settings = _settings(cgroup, release, "cgroup.conf", at, imported)
    if CONFIGLESS not in view.value("SlurmctldParameters").lower():
        settings["SlurmctldParameters"] = ",".join([CONFIGLESS, *view.items("SlurmctldParameters")])
        imported.changed(at, f"SlurmctldParameters gets {CONFIGLESS}, since workers fetch their config.")
    layout = Layout(view, cluster, release, at, imported)
    partitions = {name: layout.partition(line) for name, line in view.partitions.items()}
    lines = [[("NodeSet", name), ("Feature", feature)] for name, feature in layout.feature_sets.items()]
    if "auto" in partitions:  # In the values, this name means something else.
        lines.append([("PartitionName", "auto"), *partitions.pop("auto").items()])
    imported.changed(at, "An empty value in slurmConfig removes SUNK's default, and so keeps Slurm's own.")
    if not view.partitions:
        imported.changed(at, "There is no partition, so one called `all` is added.")
    values = {
        "slurmConfig": settings,
        "partitions": {
            "auto": {"enabled": False},
            "all": {"enabled": not view.partitions},
            **{name: {"enabled": True, "config": config} for name, config in partitions.items()},
        },
        "compute": {"generateTopology": False, "nodes": layout.node_sets},
        "accounting": {"enabled": False},
        "login": {"enabled": False},
    }
    imported.files["values.yaml"] = values
    if lines:
        texts = (conf_line(*(Setting(*pair) for pair in pairs)) for pairs in lines)
        imported.files["extra.conf"] = "".join(f"{text}\n" for text in texts)
    copy_siblings(folder, imported)
    copy_scripts(folder, view, release, imported)
    settings["cgroupConfig"] = cgroup_settings
    _cancel_defaults(imported, cluster, {"slurm.conf": settings, "cgroup.conf": cgroup_settings}, at)
    settings["cgroupConfig"] = settings.pop("cgroupConfig")
    return imported


def _view(lines: list[conf.Directive]) -> conf.Effective:
    """Two settings on one line count as two lines."""
    apart: list[conf.Directive] = []
    for line in lines:
        if line.key.lower() in (*_RECORDS, *_NAME_HOSTS, "poweraction"):
            apart.append(line)
        else:
            apart += [replace(line, key=key, value=value, options=()) for key, value in line.pairs]
    return conf.effective_of(apart)


def _drop_what_pods_replace(view: conf.Effective, cluster: str, at: Origin, imported: Imported) -> None:
    owned = {key.lower(): value for key, value in owned_keys(cluster).items()} | dict.fromkeys(_PLACES)
    for name, lines in list(view.settings.items()):
        line = lines[-1]
        if name == "authaltparameters":
            why = "jwt_key is left out: the key is made in the cluster."
            others = [each for each in view.items(name) if not each.lower().startswith("jwt_key=")]
            lines[:] = [replace(line, value=",".join(others))] if others else []
            if "jwt_key=" not in line.value.lower():
                continue
        elif name in owned:
            lines.clear()
            why = f"{line.key} is left out: the native target decides it."
            if line.value == owned[name]:
                continue
        elif name in _NAME_HOSTS or any(line.options for line in lines):
            lines.clear()
            why = f"{line.key} is left out: it is about the old hosts."
        elif name == "topologyplugin" and line.value.rpartition("/")[2] in ("tree", "block"):
            lines.clear()
            why = "TopologyPlugin is left out: compute.generateTopology brings its own."
        else:
            continue
        imported.left_out(line.origin or at, why)


def _settings(
    view: conf.Effective, release: str, file: str, at: Origin, imported: Imported
) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, lines in view.settings.items():
        key, texts = keys_of(release, file).get(name), []
        for line in lines:
            if key is None or key.type in ("removed", "defunct"):
                fix = "If it is mistyped, add it to the values under its right name."
                imported.left_out(line.origin or at, f"Slurm {release} has no {line.key}.", fix)
            elif holds_secret(f"{line.key}={line.value}"):
                imported.password(line.origin or at, key.name)
            else:
                texts.append(line.value)
        if key and texts:
            settings[key.name] = texts if len(texts) > 1 else texts[0]
    return settings


def _cancel_defaults(imported: Imported, cluster: str, given: dict[str, dict[str, Any]], at: Origin) -> None:
    """An empty value removes a default of SUNK's. What can't be removed or is needed is reported."""
    owned = {key.lower() for key in owned_keys(cluster)}
    files = _rendered(imported, cluster)
    for file, settings in given.items():
        exempt = {*map(str.lower, settings), *owned, *_NEEDED}
        rendered = conf.effective(files, file).settings
        settings |= {lines[-1].key: "" for name, lines in rendered.items() if name not in exempt}
    files = _rendered(imported, cluster)
    for file, settings in given.items():
        wanted = {
            key.lower(): value if isinstance(value, list) else [value] for key, value in settings.items()
        }
        for name, lines in conf.effective(files, file).settings.items():
            if name not in owned and [line.value for line in lines] != wanted.get(name):
                why = f", since {_NEEDED[name]}" if name in _NEEDED else ""
                imported.changed(at, f"{file} gets {lines[-1].key}={lines[-1].value}{why}.")


def _rendered(imported: Imported, cluster: str) -> SlurmFiles:
    texts = {
        f"{cluster}/{path}": file if isinstance(file, str) else json.dumps(file, ensure_ascii=False, indent=1)
        for path, file in imported.files.items()
    }
    return render(load_cluster(MemoryTree(texts), cluster)).files
