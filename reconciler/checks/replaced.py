"""What to write in place of a key or an option that Slurm has dropped, or that belongs elsewhere."""

from functools import cache

from reconciler.slurm.keys import keys_of, words_of

REMOVE = "Remove it. Slurm needs nothing in its place."
NOW_THE_DEFAULT = "You can remove it: that is now the default."
_SLURMDBD = "Remove it. Accounting is now kept by slurmdbd; for a plain file of jobs, use JobCompLoc."
_INSTEAD = {
    "AccountingStorageLoc": _SLURMDBD,
    "AccountingStoreJobComment": "Use AccountingStoreFlags=job_comment.",
    "FastSchedule": "Remove it. SlurmdParameters=config_overrides does what FastSchedule=2 did.",
    "KeepAliveTime": "Use CommunicationParameters=keepalivetime=SECONDS.",
    "MemLimitEnforce": "Use ConstrainRAMSpace=yes in cgroup.conf, or JobAcctGatherParams=OverMemoryKill.",
    "SallocDefaultCommand": "Use LaunchParameters=use_interactive_step.",
    "SbcastParameters": "Rename it to BcastParameters.",
    "TaskAffinity": "Remove it. To bind tasks to cores, add task/affinity to TaskPlugin in slurm.conf.",
    **dict.fromkeys(
        (
            *("AllowedKmemSpace", "ConstrainKmemSpace", "MaxKmemPercent", "MinKmemSpace"),
            *("CacheGroups", "CheckpointType", "ChosLoc", "JobCheckpointDir", "Layouts"),
            *("CgroupReleaseAgentDir", "MsgAggregationParams", "SchedulerAuth", "SchedulerPort"),
            *("SchedulerRootFilter", "JobCredentialPrivateKey", "JobCredentialPublicCertificate"),
            *("DynAllocPort", "LaunchType", "SlurmctldPlugstack", "SlurmdPlugstack"),
        ),
        REMOVE,
    ),
    **dict.fromkeys(
        (f"DefaultStorage{part}" for part in ("Host", "Loc", "Pass", "Port", "Type", "User")),
        "Use the keys that start with AccountingStorage or JobComp.",
    ),
}
# By the key whose list they were in.
GONE_OPTIONS = {
    "CommunicationParameters": {"NoAddrCache": REMOVE},
    "JobAcctGatherParams": {"NoOverMemoryKill": NOW_THE_DEFAULT},
    "LaunchParameters": {"send_gids": REMOVE},
    "PriorityFlags": {"FAIR_TREE": NOW_THE_DEFAULT},
    "PrivateData": {"cloud": REMOVE},
    "SchedulerParameters": {
        "default_gbytes": "Remove it, and give the unit with --mem, as in --mem=4G.",
        "disable_user_top": NOW_THE_DEFAULT,
    },
    "SelectTypeParameters": {"OTHER_CONS_RES": REMOVE, "OTHER_CONS_TRES": REMOVE},
    "SlurmctldParameters": {"cloud_reg_addrs": REMOVE},
    "TaskPluginParam": {"Sched": REMOVE, "Cpusets": REMOVE},
    "X11Parameters": {"local_xauthority": NOW_THE_DEFAULT, "use_raw_hostname": REMOVE},
}
_BY_LOWER = {name.lower(): fix for name, fix in _INSTEAD.items()}


def instead_of(name: str) -> str | None:
    return _BY_LOWER.get(name.lower())


def instead_of_option(key: str, option: str) -> str | None:
    gone = GONE_OPTIONS.get(key, {})
    return next((fix for name, fix in gone.items() if name.lower() == option.lower()), None)


def keys_with_option(release: str, option: str) -> list[str]:
    """The keys of slurm.conf whose value may hold this word."""
    return _keys_by_option(release).get(option.lower(), [])


@cache
def _keys_by_option(release: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    # DebugFlags has a flag for each subject, and so would match words that were meant otherwise.
    for key in keys_of(release).values():
        if key.type in ("options", "flags", "loose-flags") and key.name != "DebugFlags":
            for option in {word.partition("=")[0].lower() for word in words_of(release, key)}:
                found.setdefault(option, []).append(key.name)
    return found
