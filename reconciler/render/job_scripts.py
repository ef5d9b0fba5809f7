"""prolog.d and epilog.d: their parts, and the scripts that run them."""

import re
from collections.abc import Mapping

from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.people import OURS
from reconciler.render.settings import Setting, find
from reconciler.render.stock import slurm_config
from reconciler.render.user_section import user_settings
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

HOOKS = ("Prolog", "Epilog")

_PART_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
# Slurm could expand a pattern itself, but runs the matches in reverse order.
_RUNNER = """#!/bin/sh
for part in /etc/slurm/{folder}/*; do
    [ -f "$part" ] && [ -x "$part" ] || continue
    "$part" || exit
done
"""


def folder_of(hook: str) -> str:
    return f"{hook.lower()}.d"


def names_in(value: Value) -> list[Value]:
    """Of a key that takes one name or a list."""
    return [name for name in value.elements or [value] if name.text]


def job_scripts(spec: ClusterSpec, findings: list[Finding]) -> tuple[dict[str, SlurmFile], dict[str, str]]:
    """The files to add, and the defaults for slurm.conf. A hook with no parts gets neither."""
    files: dict[str, SlurmFile] = {}
    defaults = {}
    for hook in HOOKS:
        folder = folder_of(hook)
        managed = _managed(spec, hook, findings)
        parts = {path: file for path, file in spec.files.items() if path.rpartition("/")[0] == folder}
        parts |= managed
        files |= managed
        config_maps = names_in(spec.values.get("compute", f"{hook.lower()}ConfigMap"))
        if not parts and not config_maps:
            continue
        own = [each for each in [*slurm_config(spec, []), *user_settings(spec)] if each.origin]
        if any(each.name == hook.lower() and folder in each.value for each in own):
            # The user runs the parts, and they must not run twice.
            continue
        findings += idle_parts(parts, spec.origin)
        findings += _bypassed(hook, find(slurm_config(spec, []), hook))
        runner = f"{OURS}/{hook.lower()}.sh"
        files[runner] = SlurmFile(_RUNNER.format(folder=folder))
        defaults[hook] = f"/etc/slurm/{runner}"
    return files, defaults


def idle_parts(parts: SlurmFiles, fallback: Origin) -> list[Finding]:
    fix = "Make its first line #!/bin/sh, unless it is there for another script to read."
    return [
        warning("part-not-run", file.origin(1) or fallback, f"{path} won't run: it has no #! line.", fix)
        for path, file in parts.items()
        if not file.text.startswith("#!")
    ]


def file_at(text: str, at: Origin) -> SlurmFile:
    """A file whose every line comes from one line of the values."""
    return SlurmFile(text, (at,) * (text.count("\n") + 1))


def _managed(spec: ClusterSpec, hook: str, findings: list[Finding]) -> Mapping[str, SlurmFile]:
    key, files = f"managed{hook}Config", {}
    for name, value in spec.values.get("compute", key).entries.items():
        path, at = f"{folder_of(hook)}/{name}", value.origin or spec.origin
        if not _PART_NAME.fullmatch(name) or not isinstance(value.data, str):
            message = f"compute.{key} takes a file's name and its text, which {name[:40]!r} is not."
            findings.append(error("bad-script", at, message, "Write `10-name.sh: |`, and the script below."))
        elif path in spec.files:
            message = f"{path} is given twice: in files/, and under compute.{key}."
            findings.append(error("file-given-twice", at, message, "Keep one of the two."))
        else:
            files[path] = file_at(value.data, at)
    return files


def _bypassed(hook: str, setting: Setting | None) -> list[Finding]:
    if setting is None or setting.origin is None:
        return []
    message = f"With {hook} set here, nothing runs the scripts in {folder_of(hook)}."
    fix = f"Remove it, or move it to extra.conf, where a {hook} line adds to the others."
    return [warning("part-not-run", setting.origin, message, fix)]
