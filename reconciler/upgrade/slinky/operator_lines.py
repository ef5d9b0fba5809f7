"""Lines of slurm.conf that the operator stops writing, or starts to merge with the user's."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, error, info, warning
from reconciler.slurm.conf import Directive
from reconciler.targets.operated.slinky_api import MERGED_KEYS
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, SettingEdit
from reconciler.upgrade.slinky.operator_conf import unsure_keys, whole_renderings
from reconciler.upgrade.slinky.reading import conf_place, has_own_controller

ID = "operator-line-dropped"
# By key, or by line where it depends on the value. Jobs feel nothing of the rest.
_HARMS = {
    "ReturnToService": "a node whose pod restarts stays DOWN for good",
    "GresTypes": "no job can ask for a GPU",
    "TaskPlugin": "jobs are no longer kept to their own cores, memory and devices",
    "ProctrackType=proctrack/linuxproc": "Slurm tracks processes by cgroups, which are off",
    "PrologFlags": "jobs have no extern step, which pam_slurm_adopt and the step manager need",
    "SlurmctldParameters": "slurmctld manages every job's steps itself",
    "AccountingStorageTRES": "the use of GPUs may no longer be recorded",
    "JobAcctGatherType=jobacct_gather/cgroup": "jobs' use of CPU and memory is no longer recorded",
    "JobAcctGatherType=jobacct_gather/linux": "jobs' use of CPU and memory is no longer recorded",
}


def rule(crossing: Crossing) -> Iterator[Result]:
    if not has_own_controller(crossing):
        return
    was, will = whole_renderings(crossing)
    at, release, unsure = conf_place(crossing), crossing.after.slinky, unsure_keys(crossing)
    quiet = []
    for key, (*_, line) in was.conf.settings.items():
        after = will.conf.get(key)
        if after and after.origin:
            yield from _overruled(line, after, after.origin)
        if line.origin or (after and (after.origin or not _loses(line, after))):
            continue
        written = f"{line.key}={line.value}"
        harm = _HARMS.get(written) or _HARMS.get(line.key)
        message = f"Slinky {release}'s operator stops writing {written}. Without it, {harm}."
        if not harm:
            quiet += [line] * (key not in unsure)
        elif key in unsure:
            fix = f"Add {line.key} to your own lines, with the value in `scontrol show config`."
            yield warning(ID, at, f"{message} Its value depends on the cluster's accounting or cgroups.", fix)
        else:
            report = error if line.key == "ReturnToService" else warning
            yield Advice(report(ID, at, message, f"Add {written} to your own lines."), _kept(line))
    if quiet:
        names = ", ".join(line.key for line in quiet)
        finding = info(ID, at, f"The operator stops writing {names}, which no job will notice.")
        yield from (Advice(finding, _kept(line)) for line in quiet)


def _kept(line: Directive) -> SettingEdit:
    return SettingEdit(line.key, line.value)


def _loses(before: Directive, after: Directive) -> bool:
    """The JWT key's file is renamed along with its line."""
    return before.key != "AuthAltParameters" and not {*before.value.split(",")} <= {*after.value.split(",")}


def _overruled(before: Directive, after: Directive, at: Origin) -> Iterator[Finding]:
    """The user's list once replaced the operator's. Merged with it, the operator's options win."""
    if after.key not in MERGED_KEYS:
        return
    now = {each.partition("=")[0].lower(): each for each in after.value.split(",")}
    for option in before.value.split(","):
        name = option.partition("=")[0].lower()
        if name in now and now[name].lower() != option.lower():
            message = f"The operator's {now[name]} takes the place of your {name} in {after.key}."
            yield warning("option-overruled", at, message, "Remove yours, and see that nothing relies on it.")
