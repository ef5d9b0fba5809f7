"""Comparing the user's settings with a live controller, where no scratch Slurm has said how it shows them.

Only what is plain is compared.
"""

import re
from collections.abc import Mapping

from reconciler.findings import Finding, Origin, error, info, warning
from reconciler.redaction import is_secret_key, redact
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles

# Helm prints YES as true.
_SYNONYMS = {"true": "yes", "false": "no"}
_NUMBER = re.compile(r"([1-9][0-9]{0,8})(?: (?:u?sec|min))?")
_PLUGIN = re.compile(r"[a-z_]+/(?!none$)\w+")
# scontrol changes the first without a commit, and Slurm raises the others by itself.
_NOT_AS_WRITTEN = ("fairsharedampeningfactor", "slurmschedloglevel", "maxnodecount", "minjobage")


def users_lines(files: SlurmFiles) -> list[conf.Directive]:
    view = conf.effective(files)
    return [line for lines in view.settings.values() for line in lines if line.origin]


def items_of(value: str) -> set[str]:
    return {_SYNONYMS.get(each, each) for each in value.lower().split(",")}


def compare(files: SlurmFiles, config: Mapping[str, str], partitions: Mapping[str, object]) -> list[Finding]:
    """An error for each setting that the controller does not have, and a note for each that it can't show."""
    shown = {key.lower(): value for key, value in config.items()}
    reading = conf.read(files)
    # A file that can't be read here may set any key again.
    unseen = max((reading.directives.index(line) for line, _ in reading.missing), default=0)
    overridable = set(reading.directives[:unseen])
    found = []
    for line in users_lines(files):
        live = shown.get(line.key.lower())
        agrees = _agrees(line.key.lower(), line.value, live)
        message = should_be(line.key, line.value, live)
        if line.origin and agrees is None:
            message = f"{line.key} is not compared with the live controller, which shows it in its own way."
            found.append(info("not-verified", line.origin, message))
        elif line.origin and not agrees and line in overridable:
            found.append(
                warning("not-verified", line.origin, message, "See whether a later Include sets it.")
            )
        elif line.origin and not agrees:
            found.append(not_live(message, line.origin))
    for name, line in conf.effective_of(reading.directives).partitions.items():
        if line.origin and name not in partitions:
            found.append(not_live(f"The live controller has no partition {name}.", line.origin))
    return found


def should_be(key: str, wanted: str, live: str | None) -> str:
    if is_secret_key(key):
        return f"The live controller has another {key}."
    return f"{key} should be {redact(wanted)}, and the live controller has {redact(live or 'none')}."


def not_live(message: str, at: Origin) -> Finding:
    fix = "Look for something else that sets it, such as a later line, scontrol or an operator."
    return error("value-not-live", at, message, fix)


def _agrees(key: str, wanted: str, live: str | None) -> bool | None:
    if live is None:
        return None
    if items_of(wanted) <= items_of(live):
        return True
    if (number := _NUMBER.fullmatch(live)) and _NUMBER.fullmatch(wanted):
        return number[1] == wanted or (None if key in _NOT_AS_WRITTEN else False)
    return False if _PLUGIN.fullmatch(wanted) and _PLUGIN.fullmatch(live) else None
