"""extra.conf: plain slurm.conf lines, which stand last, between markers."""

import re
from collections.abc import Collection
from dataclasses import replace

from reconciler.findings import Finding, Origin, error
from reconciler.render.settings import Setting
from reconciler.slurm.conf import Directive, read
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.sections import END, START, is_user_marker
from reconciler.spec.cluster import ClusterSpec

# The name under which extra.conf is read: it is part of this file.
_HOST = "slurm.conf"
# Changing one of these loses jobs or locks nodes out, so it has one place, where it is watched.
_VALUES_ONLY = ("clustername", "statesavelocation", "authtype", "credtype")
# A line that starts with one of these describes a thing, and its further keys are not global.
_RECORDS = ("nodename", "nodeset", "partitionname", "downnodes", "frontendname", "poweraction")
_VALUE_START = re.compile(r'\s*\w+\s*[-*+/]?=\s*"?', re.ASCII)


def user_directives(spec: ClusterSpec) -> list[Directive]:
    """extra.conf's directives, and those of the files that it includes."""
    return read({**spec.files, _HOST: spec.extra_conf}).directives


def user_settings(spec: ClusterSpec) -> list[Setting]:
    return [
        Setting(key, value, directive.origin or spec.origin)
        for directive in user_directives(spec)
        if directive.key and not directive.is_include and directive.key.lower() not in _RECORDS
        for key, value in [(directive.key, directive.value), *directive.options]
    ]


def owned_key_findings(spec: ClusterSpec, owned: Collection[str]) -> list[Finding]:
    names = {key.lower() for key in owned}
    findings = []
    for setting in user_settings(spec):
        if setting.name in _VALUES_ONLY:
            message = f"{setting.key} can't be set in extra.conf, or in a file that it includes."
            fix = f"Set slurmConfig.{setting.key} in the values."
        elif setting.name in names:
            message, fix = (
                f"{setting.key} can't be set here: on the {spec.target} target, slurmcd sets it.",
                "Remove this line.",
            )
        else:
            continue
        findings.append(error("owned-key", setting.origin or spec.origin, message, fix))
    return findings


def has_option(listed: str, option: str) -> bool:
    """With any value, where it takes one."""
    names = (each.partition("=")[0] for each in listed.lower().split(","))
    return option.lower().partition("=")[0] in names


def with_option(spec: ClusterSpec, key: str, option: str, findings: list[Finding]) -> ClusterSpec:
    """The spec with `option` put into the user's last line for `key`, which replaces all before it."""
    lines = [directive for directive in user_directives(spec) if directive.key.lower() == key.lower()]
    if not lines or has_option(lines[-1].value, option):
        return spec
    last = lines[-1]
    file = spec.extra_conf if last.file == _HOST else spec.files[last.file]
    texts = file.text.split("\n")
    text = texts[last.line - 1]
    if not (start := _VALUE_START.match(text)):
        message = f"{key} must keep {option}, and slurmcd can't add it to a line that is written this way."
        findings.append(error("owned-key", last.origin or spec.origin, message, f"Add {option} to it."))
        return spec
    texts[last.line - 1] = f"{start[0]}{option},{text[start.end() :]}"
    changed = SlurmFile("\n".join(texts), file.origins)
    if last.file == _HOST:
        return replace(spec, extra_conf=changed)
    return replace(spec, files={**spec.files, last.file: changed})


def user_section(extra_conf: SlurmFile) -> list[tuple[str, Origin | None]]:
    # A section pasted with its markers would otherwise have two ends.
    lines = [("" if is_user_marker(text) else text, origin) for text, origin in extra_conf.lines()]
    if lines and lines[-1][0].rstrip().endswith("\\"):
        lines.append(("", None))  # The continuation takes this line, and not the marker.
    return [(START, None), *lines, (END, None)]
