"""A null took a Slurm setting's default away, since Helm deleted it. The operator keeps the default."""

from collections.abc import Iterator

from reconciler.findings import Finding, warning
from reconciler.spec.effective import SLURM_SECTIONS
from reconciler.upgrade.crossing import Crossing


def rule(crossing: Crossing) -> Iterator[Finding]:
    for section in SLURM_SECTIONS:
        before, after = (spec.values.get(*section) for spec in (crossing.before, crossing.after))
        for key, value in crossing.after.given.get(*section).entries.items():
            if value.is_null and key not in before.entries and (default := after.get(key).text):
                message = (
                    f"This null keeps {key} out of Slurm's files today. From 8.0 a null means the default, "
                    f"so jobs will run under {key}={default}."
                )
                fix = 'Write the value that you want. From 8.2, "" leaves the key out.'
                yield warning("default-changed", crossing.at(value), message, fix)
