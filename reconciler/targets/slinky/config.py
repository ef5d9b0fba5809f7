"""Slurm's files on Slinky: the extraConf that we write, and the slurm.conf that the operator makes of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from reconciler.findings import Finding, Origin, error
from reconciler.render.node_sets import NodeSet
from reconciler.render.settings import find, layered, text_of
from reconciler.render.slurm_files import slurm_files
from reconciler.render.stock import accounting_enabled, cgroups_enabled, slurm_config
from reconciler.render.user_section import user_settings
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.sections import START
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import EXTRA_HEADING, Lines, include_findings, merged_lines
from reconciler.targets.slinky.releases import default_keys, owned_keys

# The values that name ConfigMaps of other people's, with the key under which their files are run.
BORROWING = {
    "controller.etcConfigMap": "",
    "compute.prologConfigMap": "Prolog",
    "compute.epilogConfigMap": "Epilog",
}
_SCRIPT_FOLDERS = {"prolog.d": "Prolog", "epilog.d": "Epilog"}
_CONFIG_MAP_KEY = re.compile(r"(?!\.\.)[-.\w]{1,253}", re.ASCII)
# A worker's /etc/slurm holds only its key. It is sent these scripts if they are named with no folder.
_SENT_TO_WORKERS = ("Prolog", "Epilog", "TaskProlog", "TaskEpilog")
_NOT_SENT = ("HealthCheckProgram", "UnkillableStepProgram")

# By key of BORROWING.
Borrowed = Mapping[str, SlurmFiles]


@dataclass(frozen=True)
class Config:
    cluster_name: str
    extra_conf: str
    has_accounting: bool
    # All of /etc/slurm, and the part of it that goes into our own ConfigMap.
    files: dict[str, SlurmFile]
    own_files: dict[str, str]


def config_of(
    spec: ClusterSpec, sets: Sequence[NodeSet], borrowed: Borrowed, findings: list[Finding]
) -> Config:
    flat, scripts = _flat_files(spec, borrowed, findings)
    # The operator gives each node its place from a Node annotation, so no topology is generated here.
    compute = Value(spec.values.get("compute").entries | {"generateTopology": Value(False)})
    spec = replace(spec, files=flat, values=Value(spec.values.entries | {"compute": compute}))
    given = layered(slurm_config(spec, []), user_settings(spec))
    named = find(given, "ClusterName")
    cluster_name = named.value if named else text_of(spec.values.get("clusterName")) or spec.name
    has_own_dbd = accounting_enabled(spec) and not find(given, "AccountingStorageHost")
    slurmdbd = f"{spec.name}-accounting" if has_own_dbd else None
    owned = owned_keys(spec, spec.name, cluster_name)
    files, found = slurm_files(spec, sets, owned, {"AccountingStorageHost": slurmdbd} if slurmdbd else None)
    findings += found

    # A key that the operator also sets is still written, so that an upgrade which drops it changes nothing.
    theirs = {key: value for key, value in owned.items() if value}
    written = {f"{key}={value}" for key, value in theirs.items()}
    extra = [line for line in files["slurm.conf"].lines() if line[0] not in written]
    at = extra.index((START, None))
    extra[at:] = [*scripts, *_with_includes(extra[at:], files, cluster_name)]
    theirs |= default_keys(spec.slinky, cgroups=cgroups_enabled(spec), slurmdbd=slurmdbd)
    files["slurm.conf"] = whole_conf(spec, theirs, extra, findings)
    findings += include_findings(SlurmFile.from_lines(extra), ())
    others = {"slurm.conf", *(name for each in borrowed.values() for name in each)}
    own_files = {name: file.text for name, file in files.items() if name not in others}
    return Config(cluster_name, SlurmFile.from_lines(extra).text, has_own_dbd, files, own_files)


def _with_includes(lines: Lines, files: SlurmFiles, cluster_name: str) -> Lines:
    """Each included file in place of its line, since slurmrestd is given slurm.conf alone."""
    reading = conf.read(
        {**files, "slurm.conf": SlurmFile.from_lines([(f"ClusterName={cluster_name}", None), *lines])}
    )
    # The checks name what can't be followed.
    if len(reading.files) == 1 or reading.endless:
        return lines
    missing = {line for line, _ in reading.missing}
    kept = [each for each in reading.directives[1:] if not each.is_include or each.rest or each in missing]
    return [lines[0], *((text, each.origin) for each in kept for text in each.text.split("\n")), lines[-1]]


def whole_conf(
    spec: ClusterSpec, theirs: dict[str, str], extra: Lines, findings: list[Finding], made: Lines = ()
) -> SlurmFile:
    """Less the lines that a later one replaces, which would only be reported as repeats.

    `made` are the lines that the operator makes of NodeSets and of ConfigMaps of scripts.
    """
    head: Lines = [(f"{key}={value}", None) for key, value in theirs.items()]
    merged: Lines = []
    if spec.slinky == "1.2":
        merged, found = merged_lines(head, extra)
        findings += found
    return SlurmFile.from_lines(
        [*_without(head, [*extra, *merged]), *made, (EXTRA_HEADING, None), *_without(extra, merged), *merged]
    )


def _without(lines: Lines, later: Lines) -> Lines:
    replaced = {each.key.lower() for each in conf.parse(SlurmFile.from_lines(later))}
    dropped = {
        each.line + offset
        for each in conf.parse(SlurmFile.from_lines(lines))
        if each.key.lower() in replaced and not (each.options or each.rest)
        for offset in range(each.text.count("\n") + 1)
    }
    return [line for number, line in enumerate(lines, 1) if number not in dropped]


def _flat_files(
    spec: ClusterSpec, borrowed: Borrowed, findings: list[Finding]
) -> tuple[dict[str, SlurmFile], Lines]:
    """Slinky's /etc/slurm has no folders. Also returns the lines that run the prologs and epilogs."""
    listed = [(name, file, BORROWING[key]) for key, files in borrowed.items() for name, file in files.items()]
    for path, file in spec.files.items():
        folder, _, name = path.partition("/")
        run_as = _SCRIPT_FOLDERS.get(folder, "") if name else ""
        listed.append((f"{run_as.lower()}-{name}" if run_as else path, file, run_as))
    flat: dict[str, SlurmFile] = {}
    scripts = []
    for name, file, run_as in listed:
        at = file.origin(1) or spec.origin
        if errors := undeliverable(name, file, flat, at):
            findings += errors
        else:
            flat[name] = file
            scripts += [(f"{run_as}={name}", at)] if run_as else []
    return flat, sorted(scripts, key=lambda line: line[0])


def undeliverable(name: str, file: SlurmFile, others: SlurmFiles, fallback: Origin) -> list[Finding]:
    at = file.origin(1) or fallback
    if not _CONFIG_MAP_KEY.fullmatch(name):
        message = f"Slinky can't deliver {name!r}: its /etc/slurm is made of ConfigMap keys, with no folders."
        fix = "Move it to files/ itself, and use only letters, digits and - _ . in its name."
        return [error("file-not-deliverable", at, message, fix)]
    if name in others:
        message = f"{conf.CONF_DIR}/{name} is given twice: here, and at {others[name].origin(1)}."
        return [error("file-given-twice", at, message, "Keep one of the two, or rename one.")]
    return []


def unreachable_scripts(spec: ClusterSpec, files: SlurmFiles) -> Iterator[Finding]:
    view = conf.effective(files)
    for key in (*_SENT_TO_WORKERS, *_NOT_SENT):
        for line in view.all(key):
            name = line.value.removeprefix(f"{conf.CONF_DIR}/")
            if name == line.value:
                continue
            message = f"{key} names {line.value}, and Slinky's workers have no scripts in {conf.CONF_DIR}."
            if key in _NOT_SENT:
                fix = "Put the script in the workers' image, or on a volume."
            elif name.partition("/")[0] in _SCRIPT_FOLDERS:
                fix = "Remove this: the scripts in that folder are run without it."
            else:
                fix = f"Write {key}={name}, and the controller sends it to them."
            yield error("script-not-on-workers", line.origin or spec.origin, message, fix)
