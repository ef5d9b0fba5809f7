"""Settings of slurm.conf that Slurm takes, and that do nothing because of another setting."""

from collections.abc import Iterator

from reconciler.checks.numbers import integer
from reconciler.checks.report import Report, quote
from reconciler.checks.settings import has_database
from reconciler.slurm.conf import Directive, Effective

_OUTRANKED = (
    ("DefMemPerCPU", "DefMemPerNode"),
    ("MaxMemPerCPU", "MaxMemPerNode"),
    ("PropagateResourceLimits", "PropagateResourceLimitsExcept"),
    ("ControlMachine", "SlurmctldHost"),
    ("ControlAddr", "SlurmctldHost"),
)
_WEIGHTS = [
    f"PriorityWeight{factor}"
    for factor in ("Age", "Assoc", "Fairshare", "JobSize", "Partition", "QOS", "TRES")
]
_NEED_DATABASE = (
    "AccountingStorageEnforce",
    "PriorityWeightFairshare",
    "PriorityWeightQOS",
    "PriorityWeightAssoc",
)

# The line, the message and the fix.
Unused = Iterator[tuple[Directive | None, str, str]]


def check_unused(report: Report, conf: Effective, *, whole: bool) -> None:
    for line, message, fix in (*_overruled(conf), *(_unsupported(conf) if whole else ())):
        if line and line.origin:  # A default of ours that does nothing harms no one.
            report.warning("no-effect", line, message, fix)


def _turned_on(conf: Effective, *keys: str) -> list[Directive]:
    """Those that the user has set to something other than nothing."""
    lines = (line for key in keys if (line := conf.get(key)) and line.origin)
    return [line for line in lines if line.value.lower() not in ("", "0", "none", "infinite", "-1")]


def _names(lines: list[Directive]) -> str:
    return ", ".join(line.key for line in lines)


def _overruled(conf: Effective) -> Unused:
    for ignored, winner in _OUTRANKED:
        if conf.get(winner):
            yield (
                conf.get(ignored),
                f"Slurm ignores {ignored}, since {winner} is set.",
                "Keep one of the two.",
            )
    if conf.value("PriorityType") == "priority/basic" and (weights := _turned_on(conf, *_WEIGHTS)):
        message = (
            f"Slurm ignores {_names(weights)}: priority/basic runs jobs in the order of their submission."
        )
        yield weights[0], message, "Set PriorityType=priority/multifactor, or remove the weights."
    measures = [each for each in conf.items("JobAcctGatherParams") if each.lower() in ("usepss", "noshared")]
    if measures and "cgroup" in conf.value("JobAcctGatherType"):
        message = f"Slurm ignores {quote(measures[0])}, which works only with jobacct_gather/linux."
        yield conf.get("JobAcctGatherParams"), message, "Remove it."
    backfill = [each for each in conf.items("SchedulerParameters") if each.lower().startswith("bf_")]
    if backfill and conf.value("SchedulerType") == "sched/builtin":
        message = f"Slurm ignores {quote(','.join(backfill))}, since sched/builtin does no backfill."
        yield conf.get("SchedulerParameters"), message, "Set SchedulerType=sched/backfill, or remove them."


def _unsupported(conf: Effective) -> Unused:
    """These lack another setting, which only the whole of slurm.conf can show."""
    message = "DownNodes takes no node out of service: slurmctld goes by the states that it has saved."
    yield conf.get("DownNodes"), message, "Run `scontrol update NodeName=NAME State=DRAIN Reason=WHY`."
    if not has_database(conf):
        is_basic = conf.value("PriorityType") == "priority/basic"
        if lines := _turned_on(conf, *(_NEED_DATABASE[:1] if is_basic else _NEED_DATABASE)):
            message = f"Without slurmdbd there are no accounts and no QOS, so Slurm ignores {_names(lines)}."
            yield lines[0], message, "Set AccountingStorageType=accounting_storage/slurmdbd, or remove this."
        if conf.value("PreemptType") == "preempt/qos":
            message = "Without slurmdbd there is no QOS, so preempt/qos never preempts a job."
            yield conf.get("PreemptType"), message, "Turn accounting on, or use preempt/partition_prio."
    tiers = {
        line.option("PriorityTier") or line.option("Priority") or "1" for line in conf.partitions.values()
    }
    if conf.value("PreemptType") == "preempt/partition_prio" and len(tiers) == 1:
        message = "No job is ever preempted, since every partition has the same PriorityTier."
        yield conf.get("PreemptType"), message, "Give the partition of the urgent jobs a higher PriorityTier."
    lacking = [key for key in ("SuspendProgram", "ResumeProgram") if not conf.value(key)]
    if lacking and not conf.get("PowerAction") and (lines := _turned_on(conf, "SuspendTime")):
        message = f"No idle node is ever powered down, since there is no {' or '.join(lacking)}."
        yield lines[0], message, "Set SuspendProgram and ResumeProgram, or remove SuspendTime."
    interval, states = integer(conf.value("HealthCheckInterval", "0")), conf.value("HealthCheckNodeState")
    if interval and not conf.value("HealthCheckProgram"):
        message = "No health check runs, since there is no HealthCheckProgram."
        yield conf.get("HealthCheckInterval"), message, "Set HealthCheckProgram, or remove this line."
    if interval == 0 and conf.value("HealthCheckProgram") and "_only" not in states.lower():
        message = "With no HealthCheckInterval, this runs only when slurmd starts."
        yield conf.get("HealthCheckProgram"), message, "Set HealthCheckInterval, in seconds."
    gathers = "none" not in conf.value("JobAcctGatherType", "none")
    if "overmemorykill" in conf.value("JobAcctGatherParams").lower() and not gathers:
        message = "OverMemoryKill kills no job, since nothing measures memory without a JobAcctGatherType."
        yield conf.get("JobAcctGatherParams"), message, "Set JobAcctGatherType=jobacct_gather/linux."
