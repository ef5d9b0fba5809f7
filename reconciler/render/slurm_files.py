"""Everything that goes into /etc/slurm, in stable order and with the origin of every line."""

from collections.abc import Mapping, Sequence

from reconciler.findings import Finding, Origin, error
from reconciler.render.global_settings import CONFIGLESS, global_settings
from reconciler.render.gpus import gres_lines
from reconciler.render.node_sets import NodeSet
from reconciler.render.partitions import partitions
from reconciler.render.pods import ignored_field_findings
from reconciler.render.settings import Setting, conf_line, has_control_character, in_order, text_of
from reconciler.render.stock import cgroup_settings, user_set
from reconciler.render.user_section import owned_key_findings, user_section, with_option
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec

Lines = list[tuple[str, Origin | None]]

_HEADER = ("# Written by slurmcd. Change it in Git: an edit made here is overwritten.", None)
_KEY_FIX = "Remove it, and treat the key as leaked. slurmcd makes its keys in the cluster."
RESERVED_FILES = {
    "slurm.conf": "Put its lines in extra.conf, or its keys under slurmConfig.",
    "slurmdbd.conf": "Put its keys under accounting.config.",
    **dict.fromkeys(("slurm.key", "slurm.jwks", "jwt.key", "jwt_hs256.key", "munge.key"), _KEY_FIX),
}
# A file of one of these names in files/ stands in for the one that these values make.
_REPLACEABLE = {"cgroup.conf": "slurmConfig.cgroupConfig", "plugstack.conf": "compute.plugstackConfig"}


def slurm_files(
    spec: ClusterSpec,
    sets: Sequence[NodeSet],
    owned: Mapping[str, str | None],
    extra_defaults: Mapping[str, str] | None = None,
    options: Sequence[tuple[str, str]] = (),
) -> tuple[dict[str, SlurmFile], list[Finding]]:
    """By path below /etc/slurm. `global_settings` explains the last three."""
    findings = owned_key_findings(spec, owned)
    options = [*options, ("SlurmctldParameters", CONFIGLESS)]
    for key, option in options:
        spec = with_option(spec, key, option, findings)
    files = {
        "slurm.conf": _slurm_conf(spec, sets, owned, extra_defaults, options, findings),
        **node_files(spec, sets, findings),
    }
    return files, findings


def node_files(spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> dict[str, SlurmFile]:
    """Every file but slurm.conf, sorted by path."""
    findings += ignored_field_findings(spec)
    made = {
        "cgroup.conf": _lines(in_order(cgroup_settings(spec, findings))),
        "gres.conf": gres_lines(sets, [] if "gres.conf" in spec.files else findings),
        "plugstack.conf": _plugstack(spec, findings),
    }
    files = {name: SlurmFile.from_lines([_HEADER, *lines]) for name, lines in made.items()}
    for path, file in spec.files.items():
        at = file.origin(1) or spec.origin
        top = path.partition("/")[0]
        if top in RESERVED_FILES or (top != path and top in made):
            fix = RESERVED_FILES.get(path, "Rename the folder.")
            findings.append(
                error("reserved-file", at, f"files/ can't hold {top}, which slurmcd makes itself.", fix)
            )
            continue
        if path in _REPLACEABLE and user_set(spec.values.at(_REPLACEABLE[path])).data:
            message = f"{path} is given twice: as this file, and as {_REPLACEABLE[path]} in the values."
            findings.append(error("file-given-twice", at, message, "Keep one of the two."))
        files[path] = file
    return dict(sorted(files.items()))


def _slurm_conf(
    spec: ClusterSpec,
    sets: Sequence[NodeSet],
    owned: Mapping[str, str | None],
    extra_defaults: Mapping[str, str] | None,
    options: Sequence[tuple[str, str]],
    findings: list[Finding],
) -> SlurmFile:
    settings, found = global_settings(spec, sets, owned, extra_defaults, options)
    made, found_in_partitions = partitions(spec, sets)
    findings += dict.fromkeys(found + found_in_partitions)
    sections: list[Lines] = [
        _lines(settings),
        [(f"NodeSet={each.name} Feature={each.name}", each.origin) for each in sets],
        [line for partition in made for line in partition.lines()],
        user_section(spec.extra_conf),
    ]
    return SlurmFile.from_lines(
        [_HEADER, *(line for lines in sections if lines for line in [("", None), *lines])]
    )


def _lines(settings: Sequence[Setting]) -> Lines:
    return [(conf_line(setting), setting.origin) for setting in settings]


def _plugstack(spec: ClusterSpec, findings: list[Finding]) -> Lines:
    lines: Lines = []
    for item in spec.values.at("compute.plugstackConfig").elements:
        if has_control_character(text_of(item)):
            message = "A line for plugstack.conf holds a line break or another control character."
            fix = "Give each line an item of its own."
            findings.append(error("unsafe-value", item.origin or spec.origin, message, fix))
        else:
            lines.append((text_of(item), item.origin))
    return lines
