"""A Slurm setting of "" or [] now removes the operator's default, where it used to be passed over."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.defaults import defaults
from reconciler.spec.effective import SLURM_SECTIONS
from reconciler.spec.value import NULL, Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, ValueEdit


def rule(crossing: Crossing) -> Iterator[Result]:
    for section in SLURM_SECTIONS:
        if section[0] == "accounting" and not crossing.is_on("accounting"):
            continue
        new, old = (_defaults_in(spec.sunk, section) for spec in (crossing.after, crossing.today))
        for key, value in crossing.after.given.get(*section).entries.items():
            if value.data not in ("", []) or not (default := new.get(key.lower(), NULL).text):
                continue
            message = f"{'.'.join(section)}.{key} is empty, which now removes its default, {default}."
            fix = "Write null, or delete the key, to keep the default."
            # While 7.x still runs, a null would delete the default too.
            kept = old.get(key.lower(), NULL) if crossing.today.sunk_version.null_removes_default else NULL
            yield Advice(
                warning("empty-value-removes-default", crossing.at(value), message, fix),
                ValueEdit((*section, key), kept),
            )


def _defaults_in(release: str, section: tuple[str, ...]) -> dict[str, Value]:
    return {key.lower(): value for key, value in defaults(release).get(*section).entries.items()}
