"""slurmctld's pod no longer runs as root."""

from collections.abc import Iterator

from reconciler.findings import Finding, first_few, warning
from reconciler.render.settings import find
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import slurm_settings

ID = "controller-not-root"
_HARMS = {
    "PrologSlurmctld": "each batch job is requeued and each srun is cancelled",
    "EpilogSlurmctld": "the clean-up after each job is not done",
}
_LEAD = "From 8.1 slurmctld's pod runs as uid 401, and not as root."


def rule(crossing: Crossing) -> Iterator[Finding]:
    if not crossing.runs_sunk:
        return
    for key, harm in _HARMS.items():
        if (script := find(slurm_settings(crossing.after), key)) and script.origin:
            message = f"{_LEAD} If {key} can't be run by that user, {harm}."
            yield warning(ID, script.origin, message, f"See that uid 401 can run {script.value[:80]}.")
    mounts = crossing.after.written.at("controller.volumeMounts")
    if paths := [each.get("mountPath").text[:80] for each in mounts.elements]:
        message = (
            f"{_LEAD} Scripts and plugins will fail on files in {first_few(paths, 5)} that only root reads."
        )
        yield warning(ID, crossing.at(mounts), message, "Make the files there readable by uid 401.")
