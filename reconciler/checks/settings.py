"""Settings of slurm.conf that are wrong only together."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reconciler.checks.numbers import integer, seconds
from reconciler.checks.report import Problem, Report, blame, quote
from reconciler.findings import Severity
from reconciler.slurm.conf import Effective
from reconciler.slurm.gres import SHARED

_DEFAULT_MAX_JOB_ID = 67_043_328
_LARGEST_SCRIPT = 512 * 2**20
_MOST_NODES_A_MINUTE = 60_000
_BUILT_IN_TRES = {"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"}
# Lists of which Slurm takes one word at most.
_EXCLUSIVE = (
    ("JobAcctGatherParams", "UsePss NoShared"),
    ("LaunchParameters", "enable_nss_slurm disable_send_gids"),
    ("PreemptMode", "OFF CLUSTER CANCEL REQUEUE SUSPEND ON"),
    ("PreemptMode", "GANG WITHIN"),
    ("PreemptMode", "GANG PRIORITY"),
    ("PrologFlags", "NoHold Contain"),
    ("PrologFlags", "NoHold RunInJob"),
    ("PrologFlags", "NoHold X11"),
    (
        "SelectTypeParameters",
        "CR_CPU CR_CPU_Memory CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory CR_Memory",
    ),
    ("SelectTypeParameters", "CR_CPU CR_CPU_Memory CR_ONE_TASK_PER_CORE"),
    ("TaskPluginParam", "None Sockets Cores Threads"),
    ("TaskPluginParam", "SlurmdOffSpec SlurmdSpecOverride"),
)


class _Clash(NamedTuple):
    keys: str  # With spaces between. The first is the one to blame.
    message: str
    fix: str


def has_database(conf: Effective) -> bool:
    return "slurmdbd" in conf.value("AccountingStorageType")


def has_task_cgroup(conf: Effective) -> bool:
    return "cgroup" in conf.value("TaskPlugin")


def counts_memory(conf: Effective) -> bool:
    """Whether a job is given a share of its node's memory."""
    default = "" if conf.value("SelectType") == "select/linear" else "CR_Core_Memory"
    return "memory" in conf.value("SelectTypeParameters", default).lower()


def _words(conf: Effective, key: str) -> set[str]:
    return {item.lower() for item in conf.items(key)}


def check_settings(report: Report, conf: Effective, *, whole: bool) -> None:
    for clash in (
        *_within_lists(conf, report.release),
        *_between_keys(conf),
        *_resources(conf),
        *_preemption(conf),
        *_crashes(conf, report.release),
    ):
        lines = [conf.get(key) for key in clash.keys.split()]
        # What a fragment lacks may be set in the rest of slurm.conf.
        certain = whole or all(lines)
        severity: Severity = "error" if certain else "warning"
        report.add(blame(*lines), Problem("conflicting-settings", severity, clash.message, clash.fix))
    if whole:
        _check_weights(report, conf)
        _check_kill_timeout(report, conf)


def _check_kill_timeout(report: Report, conf: Effective) -> None:
    line, wait = conf.get("UnkillableStepTimeout"), integer(conf.value("MessageTimeout", "10"), "u16") or 0
    if line and 0 < (integer(line.value, "u16") or 0) < 5 * wait:
        message = (
            f"UnkillableStepTimeout is under 5 times MessageTimeout ({wait}), "
            "so a slow message can drain a node with the reason `Kill task failed`."
        )
        at = blame(line, conf.get("MessageTimeout"))
        report.warning(
            "conflicting-settings", at, message, f"Set UnkillableStepTimeout to {5 * wait} or more."
        )


def _check_weights(report: Report, conf: Effective) -> None:
    tracked = _BUILT_IN_TRES | _words(conf, "AccountingStorageTRES")
    tracked |= {"gres/gpumem", "gres/gpuutil"} if "gres/gpu" in tracked else set()
    weights = [(line, line.value) for line in conf.all("PriorityWeightTRES")]
    weights += [(line, line.option("TRESBillingWeights") or "") for line in conf.partitions.values()]
    weights += [(line, line.option("TRESWeights") or "") for line in conf.nodes]
    for line, text in weights:
        names = [item.partition("=")[0] for item in text.split(",") if "=" in item]
        if unknown := [name for name in names if name.lower() not in tracked]:
            message = f"{quote(unknown[0])} has a weight, but is not in AccountingStorageTRES."
            # The database may know a resource that this cluster doesn't list.
            severity: Severity = "warning" if has_database(conf) else "error"
            fix = "List it there, which needs slurmdbd, or remove the weight."
            report.add(line, Problem("conflicting-settings", severity, message, fix))


def _within_lists(conf: Effective, release: str) -> Iterator[_Clash]:
    for key, group in _EXCLUSIVE:
        found = [item for item in conf.items(key) if item.lower() in group.lower().split()]
        repeats_count = len(group.split()) > 3
        if len(found if repeats_count else {item.lower() for item in found}) > 1:
            yield _Clash(key, f"{key} can't hold both {found[0]} and {found[-1]}.", "Keep one of them.")
    states = _words(conf, "HealthCheckNodeState")
    for alone, since in (("start_only", "25.11"), ("reboot_only", "26.05")):
        if alone in states and len(states) > 1 and release >= since:
            yield _Clash(
                "HealthCheckNodeState", f"{alone.upper()} must stand alone.", "Remove the other states."
            )
    for size in re.finditer(r"(?i)\b(max_script_size)=([0-9]{1,18})", conf.value("SchedulerParameters")):
        if int(size[2]) > _LARGEST_SCRIPT:
            message = f"slurmctld will not start with {size[1]} above {_LARGEST_SCRIPT}."
            yield _Clash("SchedulerParameters", message, "Lower it. It is in bytes.")
    if _words(conf, "CommunicationParameters") & {"disableipv4", "enableipv6"} == {"disableipv4"}:
        yield _Clash("CommunicationParameters", "DisableIPv4 leaves Slurm no network.", "Add EnableIPv6.")


def _between_keys(conf: Effective) -> Iterator[_Clash]:
    prolog_flags = _words(conf, "PrologFlags")
    contained = bool(prolog_flags & {"contain", "runinjob", "x11"})
    linear = conf.value("SelectType") == "select/linear"
    for key in ("NamespaceType", "JobContainerType"):
        if "none" not in conf.value(key, "none").lower() and not contained:
            yield _Clash(f"{key} PrologFlags", f"{key} needs PrologFlags=Contain.", "Add that flag.")
    if "enable_stepmgr" in _words(conf, "SlurmctldParameters") and not contained:
        yield _Clash(
            "SlurmctldParameters PrologFlags", "enable_stepmgr needs PrologFlags=Contain.", "Add that flag."
        )
    pacing = _words(conf, "SchedulerParameters")
    if "sched_interval=-1" in pacing and (
        "bf_interval=-1" in pacing or "builtin" in conf.value("SchedulerType")
    ):
        message = (
            "sched_interval=-1 turns the main scheduler off, and with no backfill no queued job would start."
        )
        yield _Clash("SchedulerParameters", message, "Leave one of the two schedulers on.")
    if "x11" in prolog_flags and conf.value("ProctrackType") == "proctrack/linuxproc":
        message = "PrologFlags=X11 does not work with proctrack/linuxproc."
        yield _Clash("PrologFlags ProctrackType", message, "Use proctrack/cgroup, or remove X11.")
    if _words(conf, "TaskPluginParam") & {"oomkillstep", "slurmdspecoverride"} and not has_task_cgroup(conf):
        message = "OOMKillStep and SlurmdSpecOverride need task/cgroup."
        yield _Clash(
            "TaskPluginParam TaskPlugin", message, "Add task/cgroup to TaskPlugin, or remove the option."
        )
    for key, needed in (
        ("MaxNodeCount", ""),
        ("TopologyPlugin", "topology/tree"),
        ("TaskPluginParam", "slurmdspecoverride"),
    ):
        if linear and conf.get(key) and needed in conf.value(key).lower():
            yield _Clash(
                f"SelectType {key}", f"This {key} does not work with select/linear.", "Use select/cons_tres."
            )
    resources = _words(conf, "SelectTypeParameters")
    consumable = any(
        word.startswith(("cr_cpu", "cr_socket")) or word in ("cr_core", "cr_core_memory")
        for word in resources
    )
    if consumable and linear:
        message = (
            "select/linear gives out whole nodes, so SelectTypeParameters can't name CPUs, cores or sockets."
        )
        yield _Clash("SelectType SelectTypeParameters", message, "Use select/cons_tres, or CR_Memory.")
    if resources and not consumable and not linear:
        message = "select/cons_tres needs SelectTypeParameters to name CPUs, cores or sockets."
        yield _Clash(
            "SelectTypeParameters SelectType", message, "Add CR_Core_Memory, CR_CPU_Memory or the like."
        )
    if integer(conf.value("SlurmSchedLogLevel", "0")) and not conf.get("SlurmSchedLogFile"):
        yield _Clash(
            "SlurmSchedLogLevel SlurmSchedLogFile",
            "SlurmSchedLogLevel needs a log file.",
            "Set SlurmSchedLogFile.",
        )
    if conf.get("MCSParameters") and not conf.get("MCSPlugin"):
        yield _Clash(
            "MCSParameters MCSPlugin", "MCSParameters needs an MCSPlugin.", "Set one, or remove this line."
        )
    if conf.value("MCSPlugin") == "mcs/group" and not conf.get("MCSParameters"):
        yield _Clash("MCSPlugin MCSParameters", "mcs/group needs the groups' names.", "Set MCSParameters.")
    if seconds(conf.value("PriorityDecayHalfLife")) == 0 and not conf.get("PriorityUsageResetPeriod"):
        message = "Slurm will not start with PriorityDecayHalfLife=0 and no PriorityUsageResetPeriod."
        yield _Clash(
            "PriorityDecayHalfLife PriorityUsageResetPeriod", message, "Set PriorityUsageResetPeriod."
        )
    first, last = (
        integer(conf.value("FirstJobId", "1")),
        integer(conf.value("MaxJobId", str(_DEFAULT_MAX_JOB_ID))),
    )
    if first is not None and last is not None and first > min(last, 2**26 - 1):
        yield _Clash("FirstJobId MaxJobId", "FirstJobId is above MaxJobId.", "Lower FirstJobId.")
    if _words(conf, "AccountingStorageTRES") - _BUILT_IN_TRES and not has_database(conf):
        message = "AccountingStorageTRES can add resources only with slurmdbd."
        yield _Clash(
            "AccountingStorageTRES AccountingStorageType",
            message,
            "Set AccountingStorageType to accounting_storage/slurmdbd, or remove this line.",
        )


def _resources(conf: Effective) -> Iterator[_Clash]:
    # Without slurmdbd, any resource that is not built in is refused, which is another finding.
    for item in conf.items("AccountingStorageTRES") if has_database(conf) else ():
        if not item.lower().startswith((*_BUILT_IN_TRES, "bb", "fs", "gres", "ic", "license")):
            message = f"slurmctld will not start: AccountingStorageTRES has no resource called {quote(item)}."
            yield _Clash(
                "AccountingStorageTRES", message, "Start it with its kind, as in gres/gpu or license/x."
            )
    types = conf.items("GresTypes")
    for shared in (name for name in types if name in SHARED):
        if "gpu" not in types:
            message = f"Slurm will not start: {shared} is a share of a GPU, and GresTypes has no gpu."
            yield _Clash("GresTypes", message, "Add gpu to GresTypes.")
        if conf.value("SelectType") == "select/linear":
            message = f"slurmctld will not start with {shared} in GresTypes and select/linear."
            yield _Clash("GresTypes SelectType", message, "Use select/cons_tres.")


def _preemption(conf: Effective) -> Iterator[_Clash]:
    mode, plugin = _words(conf, "PreemptMode"), conf.value("PreemptType", "preempt/none")
    preempts = bool(mode & {"cancel", "requeue", "suspend", "on"})
    if mode in ({"suspend"}, {"on"}):
        yield _Clash("PreemptMode", "PreemptMode=SUSPEND needs GANG too.", "Write SUSPEND,GANG.")
    if plugin == "preempt/none" and (preempts or mode & {"within", "priority"}):
        fix = "Set PreemptType to preempt/partition_prio or preempt/qos."
        yield _Clash("PreemptMode PreemptType", "This PreemptMode needs a PreemptType.", fix)
    if plugin in ("preempt/qos", "preempt/partition_prio") and not preempts:
        fix = "Set PreemptMode to CANCEL, REQUEUE or SUSPEND,GANG."
        yield _Clash("PreemptType PreemptMode", f"{plugin} needs a PreemptMode other than OFF.", fix)


def _crashes(conf: Effective, release: str) -> Iterator[_Clash]:
    without_fair_tree = _words(conf, "PriorityFlags") & {"no_fair_tree", "depth_oblivious"}
    multifactor = conf.value("PriorityType") != "priority/basic"
    if release == "24.11" and without_fair_tree and multifactor and not has_database(conf):
        message = "With this flag and no slurmdbd, slurmctld 24.11.5 crashes just after it starts."
        yield _Clash(
            "PriorityFlags AccountingStorageType", message, "Turn accounting on, or remove the flag."
        )
    for key in ("ResumeRate", "SuspendRate"):
        # Slurm divides by the whole milliseconds between two nodes.
        if (integer(conf.value(key, "0")) or 0) > _MOST_NODES_A_MINUTE:
            message = f"With {key} over {_MOST_NODES_A_MINUTE}, slurmctld can crash just after it starts."
            yield _Clash(key, message, "Lower it. For no limit, write 0.")
