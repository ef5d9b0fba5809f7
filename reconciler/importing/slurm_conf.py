"""A plain slurm.conf as a spec for the native target, with none of SUNK's defaults slipped in."""

import json
from dataclasses import replace
from typing import Any

from reconciler.checks.files import check_plain_files
from reconciler.checks.kinds import kind_by_content
from reconciler.checks.values import TRUE
from reconciler.findings import Origin, Refusal, counted, error
from reconciler.importing import old_machines, siblings
from reconciler.importing.folder import Folder
from reconciler.importing.hardware import with_own_features
from reconciler.importing.nodes import Layout
from reconciler.importing.obsolete import bring_up_to_date, leave_unknown
from reconciler.importing.result import Imported, listed, origin_of
from reconciler.redaction import holds_secret
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.keys import keys_of
from reconciler.spec import sunk_versions
from reconciler.spec.load import load_cluster
from reconciler.spec.memory import MemoryTree
from reconciler.targets.native.render import owned_keys, render

_RECORDS = ("nodename", "nodeset", "partitionname", "downnodes", "frontendname", "poweraction")
# A partition does not take these from PartitionName=DEFAULT.
_NOT_INHERITED = ("disablerootjobs", "exclusivetopo", "exclusiveuser", "selecttypeparameters")
# The defaults that stay, because nodes that are pods need them.
_NEEDED = (
    *("clustername", "statesavelocation", "authtype", "credtype", "accountingstoragehost"),
    *("maxnodecount", "treewidth", "returntoservice", "cgroupplugin", "ignoresystemd"),
)
_DEFAULT_MAX_NODES, _MOST_NODES = 3072, 65_536


def from_slurm_conf(folder: Folder, file: str, cluster: str, release: str) -> Imported:
    at = Origin(folder.shown(file))
    chosen = {"target": "native", "sunk": sunk_versions.DEFAULT, "fromSunk": False, "slurm": release}
    imported = Imported({"cluster.yaml": chosen})
    lines = folder.directives(file, imported)
    _refuse_other_files(folder, file, release, at)
    cgroup_lines, gres_lines = (
        folder.directives(name, imported) if folder.has(name) else [] for name in ("cgroup.conf", "gres.conf")
    )
    view, cgroup = _view(lines, imported), _view(cgroup_lines, imported)
    bring_up_to_date(view, cgroup, release, imported)
    old_machines.leave_behind(view, cgroup, cluster, imported)
    siblings.copy_siblings(folder, imported)
    siblings.copy_plugstack(folder, view, imported)
    siblings.copy_scripts(folder, view, release, imported)
    old_machines.list_what_to_review(view, siblings.program_keys(view, release), imported)
    layout = Layout(view, cluster, release, at, imported, gres_lines)
    settings = _settings(view, release, "slurm.conf", imported)
    cgroup_settings = _settings(cgroup, release, "cgroup.conf", imported)
    nodes = sum(each["replicas"] for each in layout.node_sets.values())
    if nodes > _DEFAULT_MAX_NODES and "MaxNodeCount" not in settings:
        settings["MaxNodeCount"] = str(min(2 * nodes, _MOST_NODES))
    imported.files["values.yaml"] = {
        "slurmConfig": settings,
        "partitions": _partitions(view, layout, at, imported),
        "compute": {"generateTopology": False, "nodes": layout.node_sets},
        "accounting": {"enabled": view.value("AccountingStorageType").endswith("slurmdbd")},
        "login": {"enabled": False},
    }
    if text := layout.gres_conf():
        imported.files["files/gres.conf"] = text
    settings["cgroupConfig"] = cgroup_settings
    _cancel_defaults(imported, cluster, {"slurm.conf": settings, "cgroup.conf": cgroup_settings}, at)
    settings["cgroupConfig"] = settings.pop("cgroupConfig")
    _describe(view, layout, nodes, imported)
    return imported


def _refuse_other_files(folder: Folder, file: str, release: str, at: Origin) -> None:
    found = check_plain_files(folder.files, file, release, at)
    if marks := [each for each in found if each.id == "template"]:
        message = "This file is a template: this line has a placeholder that is not filled in."
        fix = "Import the finished file, as it is on the controller."
        raise Refusal(error("nothing-to-import", Origin(marks[0].file, marks[0].line), message, fix))
    if (kind := kind_by_content(folder.load(file))) != "slurm.conf":
        message = f"This file is {f'a {kind}, and ' if kind else ''}not a slurm.conf."
        fix = "Give slurm.conf itself, since the files beside it are found. Values must be in .yaml files."
        raise Refusal(error("nothing-to-import", at, message, fix))


def _view(lines: list[conf.Directive], imported: Imported) -> conf.Effective:
    """Two settings on one line count as two lines."""
    apart: list[conf.Directive] = []
    partitions: set[str] = set()
    for line in lines:
        key = line.key.lower()
        if key == "partitionname" and line.value.upper() == "DEFAULT":
            idle = [pair for pair in line.options if pair[0].lower() in _NOT_INHERITED]
            apart.append(replace(line, options=tuple(pair for pair in line.options if pair not in idle)))
            if idle:
                message = f"Slurm ignores {listed(dict(idle))} on this line, so the partitions don't get it."
                imported.left_out(
                    origin_of(line), message, "If you want it, add it to each partition's config."
                )
        elif key == "partitionname" and line.value in partitions:
            message = f"Partition {line.value} is defined twice, and this definition is left out."
            imported.left_out(origin_of(line), message, f"Check partitions.{line.value} in values.yaml.")
        elif key in _RECORDS:
            apart.append(with_own_features(line) if key == "nodename" else line)
            partitions |= {line.value} if key == "partitionname" else set()
        else:
            apart += [replace(line, key=key, value=value, options=()) for key, value in line.pairs]
    return conf.effective_of(apart)


def _settings(view: conf.Effective, release: str, file: str, imported: Imported) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, lines in view.settings.items():
        key, texts = keys_of(release, file).get(name), []
        for line in lines:
            if key is None:
                leave_unknown(line.key, line, release, file, imported)
            elif holds_secret(f"{line.key}={line.value}"):
                imported.password(origin_of(line), key.name)
            else:
                texts.append(line.value)
        if key and texts:
            settings[key.name] = texts if len(texts) > 1 else texts[0]
    return settings


def _partitions(view: conf.Effective, layout: Layout, at: Origin, imported: Imported) -> dict[str, Any]:
    """What the values can't say goes into extra.conf."""
    partitions = {name: layout.partition(line) for name, line in view.partitions.items()}
    # Slurm takes the last one, and the values are rendered in another order.
    *earlier, last = [
        name for name, each in partitions.items() if each.get("Default", "").lower() in TRUE
    ] or [""]
    for name in earlier:
        partitions[name]["Default"] = "NO"
    if earlier:
        message = f"Only {last} keeps Default=YES, since Slurm took the last one and not {listed(earlier)}."
        imported.changed(origin_of(view.partitions[last]), message)
    lines = [[("NodeSet", name), ("Feature", feature)] for name, feature in layout.feature_sets.items()]
    if "auto" in partitions:  # In the values, this name means something else.
        lines.append([("PartitionName", "auto"), *partitions.pop("auto").items()])
    if lines:
        texts = (conf_line(*(Setting(*pair) for pair in pairs)) for pairs in lines)
        imported.files["extra.conf"] = "".join(f"{text}\n" for text in texts)
    if not view.partitions:
        imported.changed(at, "There is no PartitionName line, so a partition called `all` is added.")
    return {
        "auto": {"enabled": False},
        "all": {"enabled": not view.partitions},
        **{name: {"enabled": True, "config": config} for name, config in partitions.items()},
    }


def _describe(view: conf.Effective, layout: Layout, nodes: int, imported: Imported) -> None:
    imported.comments["values.yaml"] = [
        "A setting whose value is '' is left at Slurm's own default. Delete its line to get SUNK's.",
        *(f"Node set {name} was {hosts}." for name, hosts in layout.hosts.items()),
    ]
    if not nodes:
        return
    message = f"The spec has {counted(nodes, 'worker pod')}, in these node sets: {listed(layout.hosts, 8)}."
    message += " Each node takes its pod's name."
    if unsized := [name for name, each in layout.node_sets.items() if "RealMemory" not in each["config"]]:
        message += f" With no RealMemory, those of {listed(unsized, 8)} offer all of their machine's memory."
    fix = "In values.yaml, give each set the resources and affinity that put one pod on each of its machines."
    imported.changed(origin_of(view.nodes[0]), message, fix)


def _cancel_defaults(imported: Imported, cluster: str, given: dict[str, dict[str, Any]], at: Origin) -> None:
    """An empty value removes a default of SUNK's. What can't be removed or is needed is reported."""
    owned = {key.lower() for key in owned_keys(cluster)}
    files = _rendered(imported, cluster)
    for file, settings in given.items():
        exempt = {*map(str.lower, settings), *owned, *_NEEDED}
        rendered = conf.effective(files, file).settings
        settings |= {lines[-1].key: "" for name, lines in rendered.items() if name not in exempt}
    files, added = _rendered(imported, cluster), []
    for file, settings in given.items():
        wanted = {
            key.lower(): value if isinstance(value, list) else [value] for key, value in settings.items()
        }
        for name, lines in conf.effective(files, file).settings.items():
            if name not in owned and [line.value for line in lines] != wanted.get(name):
                added.append(f"{lines[-1].key}={lines[-1].value}")
    imported.changed(at, f"To run in pods, Slurm gets {' '.join(added)}.")


def _rendered(imported: Imported, cluster: str) -> SlurmFiles:
    texts = {
        f"{cluster}/{path}": file if isinstance(file, str) else json.dumps(file, ensure_ascii=False, indent=1)
        for path, file in imported.files.items()
    }
    return render(load_cluster(MemoryTree(texts), cluster)).files
