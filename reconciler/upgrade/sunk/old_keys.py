"""Keys of the 7.x layout, which the charts of 8.x don't list."""

from collections.abc import Iterator

from reconciler.findings import counted, first_few, warning
from reconciler.spec.legacy import moved_keys, stranded_keys
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result, Stage, Step

ID = "old-keys"


def rule(crossing: Crossing) -> Iterator[Result]:
    spec = crossing.after
    if not (crossing.runs_sunk and crossing.crosses("8.0")):
        return
    if moved := moved_keys(spec.written):
        message = (
            f"SUNK 8 has other names for {counted(len(moved), 'key')} here: {first_few([*moved], 6)}. Under "
            "the old names, expect its chart to pass over them and use its own defaults."
        )
        if "compute.partitions" in moved:
            message += " Your partitions would go, and jobs that name them would be refused."
        if "global.volumes" in moved:
            message += " Jobs would start without the volumes in global.volumes."
        fix = "For the commit that upgrades the chart, run this with --fix --new-layout, which moves them."
        yield warning(ID, crossing.at(*moved.values()), message, fix)
    else:
        text = (
            "Keep values in the 8.x layout away from the 7.x chart: commit them only with the migration. "
            f"Until then, rehearse them with --from {crossing.before.sunk}."
        )
        yield Step(Stage.PREPARE, text)
    if stranded := stranded_keys(spec.given):
        message = (
            f"SUNK 8 lists no counterpart of {first_few([*stranded], 20)}, so expect no effect from them."
        )
        fix = "Find out in CoreWeave's notes for 8.0 whether you need one, and remove them after the upgrade."
        yield warning(ID, crossing.at(*stranded.values()), message, fix)
