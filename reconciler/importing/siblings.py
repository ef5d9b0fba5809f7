"""The files beside a slurm.conf, and the programs that it names."""

import posixpath
import re
from dataclasses import replace

from reconciler.checks.kinds import UNCHECKED_FILES
from reconciler.findings import Origin, Refusal
from reconciler.importing.editing import take
from reconciler.importing.folder import Folder as Folder
from reconciler.importing.old_machines import leave_topology
from reconciler.importing.result import Imported, first_of, listed, origin_of
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import keys_of

_COPIED = (
    *(name for name in UNCHECKED_FILES if name != "nss_slurm.conf"),  # That one is about a single host.
    *("burst_buffer.lua", "cli_filter.lua", "job_submit.lua"),
)
# A key, the plugin, and the file that the plugin can't start without.
_NEEDS = (
    ("JobSubmitPlugins", "lua", "job_submit.lua"),
    ("CliFilterPlugins", "lua", "cli_filter.lua"),
    ("BurstBufferType", "lua", "burst_buffer.lua"),
    ("JobCompType", "lua", "jobcomp.lua"),
    ("JobContainerType", "tmpfs", "job_container.conf"),
    ("NamespaceType", "tmpfs", "job_container.conf"),
    ("NamespaceType", "linux", "namespace.yaml"),
)
_IN_EVERY_IMAGE = re.compile(r"(/usr)?/bin/(true|false|echo)")


def copy_siblings(folder: Folder, imported: Imported) -> None:
    for name in filter(folder.has, dict.fromkeys([*_COPIED, *(name for _, _, name in _NEEDS)])):
        file, at = folder.load(name), Origin(folder.shown(folder.stored_as(name)))
        is_conf = name.endswith(".conf")
        imported.files[f"files/{name}"] = imported.without_passwords(file, at) if is_conf else file.text
        if not name.endswith(".lua") and re.search(
            r"(?m)^[^#\n]*[=:] *\"?/\w|^\s*(?i:nodename) *=", file.text
        ):
            message = f"{name} is copied as it is, and names paths or nodes of the old hosts."
            imported.to_review(
                at, message, f"Correct them in files/{name}, or mount those paths in the pods."
            )
    for name in filter(folder.has, ("topology.conf", "topology.yaml")):
        leave_topology(Origin(folder.shown(folder.stored_as(name))), imported)
    if folder.has("slurmdbd.conf"):
        message = (
            "slurmdbd.conf is not read, since it holds a password. The new one purges jobs after 12 months."
        )
        fix = "Copy the keys that you want, such as PurgeJobAfter, to accounting.config in values.yaml."
        imported.left_out(Origin(folder.shown(folder.stored_as("slurmdbd.conf"))), message, fix)


def copy_plugstack(folder: Folder, view: conf.Effective, imported: Imported) -> None:
    """As one file, since its Includes would not find theirs."""
    named = take(view, "PlugStackConfig")
    found = folder.find(named[0].value if named else "plugstack.conf")[1]
    for line in [] if found else named:
        message = f"{line.value} is not in this folder, so its SPANK plugins are left out."
        imported.left_out(
            origin_of(line), message, "Copy it to files/plugstack.conf in the new cluster's folder."
        )
    seen = set(found)
    lines = [line for name in found for line in _plugstack_lines(folder, name, seen, imported)]
    plugins = [(words[1], at) for text, at in lines if len(words := text.partition("#")[0].split()) > 1]
    if plugins and (at := plugins[0][1]):
        imported.files["files/plugstack.conf"] = imported.without_passwords(SlurmFile.from_lines(lines), at)
        names = listed(posixpath.basename(path) for path, _ in plugins)
        message = (
            f"These SPANK plugins are kept, and a pod must have each that is `required` to run jobs: {names}."
        )
        imported.to_review(
            at, message, "Build them into the image, or remove them from files/plugstack.conf."
        )


def _plugstack_lines(
    folder: Folder, name: str, seen: set[str], imported: Imported
) -> list[tuple[str, Origin | None]]:
    lines = []
    for text, at in folder.load(name).lines():
        words = text.partition("#")[0].split()
        if len(words) < 2 or words[0].lower() != "include":
            lines.append((text, at))
            continue
        found = [each for each in folder.find(words[1])[1] if each not in seen]
        seen.update(found)
        lines += [line for each in found for line in _plugstack_lines(folder, each, seen, imported)]
        if at and not found:
            message = f"{words[1]} is not in this folder, so its SPANK plugins are left out."
            imported.left_out(
                at, message, "Add their lines to files/plugstack.conf in the new cluster's folder."
            )
    return lines


def program_keys(view: conf.Effective, release: str) -> set[str]:
    """In lower case."""
    keys = {name for name, key in keys_of(release).items() if key.type == "program"}
    return (
        keys
        | {"srunprolog", "srunepilog"}
        | ({"jobcomploc"} if view.value("JobCompType").endswith("script") else set())
    )


def copy_scripts(folder: Folder, view: conf.Effective, release: str, imported: Imported) -> None:
    """Those that are in the folder, which their settings in `view` then name in /etc/slurm."""
    lost, sources = [], dict[str, str]()
    for name in sorted(program_keys(view, release)):
        for number, line in enumerate(view.all(name)):
            end, found = folder.find(line.value) if line.value else ("", [])
            # One prolog.sh can't stand for both a/prolog.sh and b/prolog.sh.
            is_its_own = sources.setdefault(end, conf.include_path(line.value)) == conf.include_path(
                line.value
            )
            if is_its_own and (scripts := _scripts_among(folder, found)):
                imported.files |= scripts
                if end != conf.include_path(line.value):
                    view.all(name)[number] = replace(line, value=f"{conf.CONF_DIR}/{end}")
                    message = (
                        f"{folder.shown(end)} is copied, and {line.key} now names it in {conf.CONF_DIR}."
                    )
                    imported.changed(origin_of(line), message)
            elif _IN_EVERY_IMAGE.fullmatch(line.value):
                continue
            elif name == "mailprog" and line.value:
                message = f"MailProg is kept, but Slurm sends no mail unless the image has {line.value}."
                fix = "Put it and its mail settings in the controller's image, or remove it from slurmConfig."
                imported.to_review(origin_of(line), message, fix)
            elif line.value:
                lost.append(line)
    if lost:
        named = listed(f"{line.key}={line.value}" for line in lost)
        message = f"These are kept, but the scripts that they name are not in this folder: {named}."
        fix = (
            f"Copy each to files/NAME and write {conf.CONF_DIR}/NAME in slurmConfig, or put it in the image."
        )
        imported.to_review(first_of(lost), message, fix)
    _list_missing_files(folder, view, imported)


def _list_missing_files(folder: Folder, view: conf.Effective, imported: Imported) -> None:
    for key, plugin, file in _NEEDS:
        if (line := view.get(key)) and plugin in re.split("[,/]", line.value) and not folder.has(file):
            message = f"{key}={line.value} needs {file}, which is not in this folder."
            imported.to_review(
                origin_of(line), message, f"Copy it to files/{file} in the new cluster's folder."
            )


def _scripts_among(folder: Folder, names: list[str]) -> dict[str, str]:
    try:
        return {f"files/{name}": folder.load(name).text for name in names}
    except Refusal:  # A compiled program belongs in the image.
        return {}
