"""A Slurm setting of "" or [] now removes the operator's default, where it used to be passed over."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.defaults import defaults
from reconciler.spec.effective import SLURM_SECTIONS
from reconciler.spec.value import NULL, Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, ValueEdit

_NO_SCRIPTS = "SUNK's script no longer runs around jobs, nor do the scripts of yours that it calls."
_KEPT_FOR_EVER = "These records are then kept for ever, and the database grows."
_EFFECTS = {
    "accountingstorageenforce": "Jobs are no longer held to the limits of their QoS and account.",
    "accountingstoragetres": "Jobs' use of GPUs is no longer recorded or limited.",
    "accountingstoragetype": "Jobs are no longer recorded, and sacct shows none.",
    "constraincores": "Jobs are no longer kept to their own cores by a cgroup.",
    "constraindevices": "A job can then use GPUs that it was not given.",
    "constrainramspace": "A job can then use more memory than it asked for, and starve the others.",
    "defmempercpu": "A job with no --mem takes a node's whole memory, if its partition has no default.",
    "epilog": _NO_SCRIPTS,
    "grestypes": "Jobs can no longer ask for GPUs.",
    "maxnodecount": "Workers can then no longer register, so jobs have no nodes.",
    "mpidefault": "An MPI job then needs `srun --mpi=pmix`.",
    "prolog": _NO_SCRIPTS,
    "returntoservice": "A node that was down then takes no jobs until you resume it.",
    "taskplugin": "Jobs are no longer kept to their own cores, memory and GPUs.",
    "unkillablesteptimeout": "A node is then drained if a job takes 60 s to die, and not 900 s.",
    **{
        f"purge{each}after": _KEPT_FOR_EVER
        for each in ("event", "job", "resv", "step", "suspend", "txn", "usage")
    },
}
_OTHERWISE = "Slurm's own default then applies to every job."


def rule(crossing: Crossing) -> Iterator[Result]:
    for section in SLURM_SECTIONS:
        if section[0] == "accounting" and not crossing.is_on("accounting"):
            continue
        new, old = (_defaults_in(spec.sunk, section) for spec in (crossing.after, crossing.today))
        for key, value in crossing.after.given.get(*section).entries.items():
            if value.data not in ("", []) or not (default := new.get(key.lower(), NULL).text):
                continue
            message = f"{'.'.join(section)}.{key} is empty, which now removes its default, {default}."
            message += f" {_EFFECTS.get(key.lower(), _OTHERWISE)}"
            fix = "Write null, or delete the key, to keep the default."
            # While 7.x still runs, a null would delete the default too.
            kept = old.get(key.lower(), NULL) if crossing.today.sunk_version.null_removes_default else NULL
            yield Advice(
                warning("empty-value-removes-default", crossing.at(value), message, fix),
                ValueEdit((*section, key), kept),
            )


def _defaults_in(release: str, section: tuple[str, ...]) -> dict[str, Value]:
    return {key.lower(): value for key, value in defaults(release).get(*section).entries.items()}
