"""Comparing the values' settings with a slurm.conf that someone else wrote, and with a live controller.

There is no scratch Slurm here to say how each value is shown, so only what is plain is compared.
"""

import re
from collections.abc import Iterator, Mapping

from reconciler.findings import Finding, Origin, error, info, warning
from reconciler.render.rendered import Object
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles

# Helm prints YES as true.
_SYNONYMS = {"true": "yes", "false": "no"}
_NUMBER = re.compile(r"([1-9][0-9]{0,8})(?: (?:u?sec|min))?")
_PLUGIN = re.compile(r"[a-z_]+/(?!none$)\w+")
# scontrol changes the first without a commit, and Slurm raises the others by itself.
_NOT_AS_WRITTEN = ("fairsharedampeningfactor", "slurmschedloglevel", "maxnodecount", "minjobage")


def files_from_chart(objects: list[Object], model: SlurmFiles, findings: list[Finding]) -> SlurmFiles:
    """The chart's own slurm.conf and its siblings, if it has one, with lines traced to the values."""
    maps = (each.get("data") or {} for each in objects if each["kind"] == "ConfigMap")
    data = next((each for each in maps if "slurm.conf" in each), None)
    if data is None:
        return model
    files = {name: _traced(str(text), model, name) for name, text in data.items() if name.endswith(".conf")}
    for line in missing_from(files, model):
        message = f"The chart's slurm.conf does not have this {line.key}."
        fix = "See what the chart makes of it with `slurmcd render --file slurm.conf`."
        findings += [warning("value-not-rendered", line.origin, message, fix)] if line.origin else []
    return files


def _traced(text: str, model: SlurmFiles, name: str) -> SlurmFile:
    view = conf.effective(model, name)
    origins: list[Origin | None] = [None] * (text.count("\n") + 1)
    for line in conf.parse(SlurmFile(text)):
        ours = view.partitions.get(line.value) if line.key.lower() == "partitionname" else view.get(line.key)
        origins[line.line - 1] = ours.origin if ours else None
    return SlurmFile(text, tuple(origins))


def _users_lines(files: SlurmFiles) -> list[conf.Directive]:
    view = conf.effective(files)
    return [line for lines in view.settings.values() for line in lines if line.origin]


def _items(value: str) -> set[str]:
    return {_SYNONYMS.get(each, each) for each in value.lower().split(",")}


def missing_from(theirs: SlurmFiles, ours: SlurmFiles) -> Iterator[conf.Directive]:
    """The user's settings that their slurm.conf lacks. It may add to a list."""
    view = conf.effective(theirs)
    for line in _users_lines(ours):
        if not _items(line.value) <= {item for each in view.all(line.key) for item in _items(each.value)}:
            yield line


def compare(files: SlurmFiles, config: Mapping[str, str], partitions: Mapping[str, object]) -> list[Finding]:
    """An error for each setting that the controller does not have, and a note for each that it can't show."""
    shown = {key.lower(): value for key, value in config.items()}
    found = []
    for line in _users_lines(files):
        agrees = _agrees(line.key.lower(), line.value, shown.get(line.key.lower()))
        if line.origin and agrees is None:
            message = f"{line.key} is not compared with the live controller, which shows it in its own way."
            found.append(info("not-verified", line.origin, message))
        elif not agrees:
            message = (
                f"{line.key} should be {line.value}, and the live controller has {shown[line.key.lower()]}."
            )
            found += not_live(line, message)
    for name, line in conf.effective(files).partitions.items():
        if name not in partitions:
            found += not_live(line, f"The live controller has no partition {name}.")
    return found


def not_live(line: conf.Directive, message: str) -> list[Finding]:
    fix = "See the logs of the operator and of slurmctld, and whether the chart passes this key on."
    return [error("value-not-live", line.origin, message, fix)] if line.origin else []


def _agrees(key: str, wanted: str, live: str | None) -> bool | None:
    if live is None:
        return None
    if _items(wanted) <= _items(live):
        return True
    if (number := _NUMBER.fullmatch(live)) and _NUMBER.fullmatch(wanted):
        return number[1] == wanted or (None if key in _NOT_AS_WRITTEN else False)
    return False if _PLUGIN.fullmatch(wanted) and _PLUGIN.fullmatch(live) else None
