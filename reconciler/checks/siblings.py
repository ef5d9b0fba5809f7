"""The rules of cgroup.conf and plugstack.conf that go beyond a key and its type."""

import re

from reconciler.checks.report import Report, blame
from reconciler.checks.settings import counts_memory, has_task_cgroup
from reconciler.checks.syntax import CONFLICT_MARKER, conflict_marker, invisible_character
from reconciler.checks.values import TRUE
from reconciler.slurm.conf import SPACE, Directive, Effective
from reconciler.slurm.files import SlurmFile

_CONSTRAINTS = ("ConstrainRAMSpace", "ConstrainSwapSpace", "ConstrainCores", "ConstrainDevices")


def check_cgroup(report: Report, cgroup: Effective, conf: Effective | None) -> None:
    """`conf` is the whole of slurm.conf, if that is at hand."""
    constraints = [key for key in _CONSTRAINTS if cgroup.value(key).lower() in TRUE]
    memory = [key for key in constraints if key in _CONSTRAINTS[:2]]
    if memory:
        _check_percentages(report, cgroup)
    if conf is None:
        return
    if constraints and not has_task_cgroup(conf):
        message = f"Slurm ignores {', '.join(constraints)}, since TaskPlugin in slurm.conf lacks task/cgroup."
        if (at := blame(*map(cgroup.get, constraints), conf.get("TaskPlugin"))).origin:
            report.warning("no-effect", at, message, "Add task/cgroup to TaskPlugin.")
    elif memory and "overmemorykill" in conf.value("JobAcctGatherParams").lower():
        message = f"Slurm will not start with both OverMemoryKill and cgroup.conf's {memory[0]}."
        at = blame(conf.get("JobAcctGatherParams"))
        report.error("conflicting-settings", at, message, "Remove OverMemoryKill.")
    elif memory and not counts_memory(conf):
        message = (
            f"{memory[0]} does not hold a job to the memory that it asks for, "
            "since SelectTypeParameters in slurm.conf does not count memory."
        )
        if (at := blame(cgroup.get(memory[0]), conf.get("SelectTypeParameters"))).origin:
            report.warning("no-effect", at, message, "Use CR_Core_Memory or CR_CPU_Memory there.")
    if cgroup.value("CgroupPlugin") == "disabled":
        if not conf.get("ProctrackType") and (at := blame(cgroup.get("CgroupPlugin"))).origin:
            message = (
                "slurmd exits with CgroupPlugin=disabled, since ProctrackType is proctrack/cgroup by default."
            )
            report.warning(
                "conflicting-settings", at, message, "Set ProctrackType=proctrack/linuxproc in slurm.conf."
            )
        for key in ("ProctrackType", "TaskPlugin", "JobAcctGatherType"):
            if "cgroup" in conf.value(key):
                message = f"slurmd will not start: {key} uses cgroups, and CgroupPlugin is disabled."
                at = blame(conf.get(key), cgroup.get("CgroupPlugin"))
                report.error(
                    "conflicting-settings",
                    at,
                    message,
                    f"Remove CgroupPlugin=disabled, or choose another {key}.",
                )


def _check_percentages(report: Report, cgroup: Effective) -> None:
    for key, whole in (
        ("AllowedRAMSpace", "the memory that it asks for"),
        ("MaxRAMPercent", "its node's memory"),
    ):
        if (line := cgroup.get(key)) and re.fullmatch(r"0*[01]?(\.[0-9]*)?", line.value):
            message = f"{key} is a percentage, so a job is killed once it uses {line.value or 0}% of {whole}."
            report.warning("out-of-range", line, message, "Write 100 for all of it.")


def check_plugstack(report: Report, file: SlurmFile) -> None:
    for number, (text, origin) in enumerate(file.lines(), 1):
        content = text.partition("#")[0].strip(SPACE)
        words = content.split()
        at = Directive("", "", (), number, origin, text)
        if CONFLICT_MARKER.match(text):
            report.add(at, conflict_marker())
        elif invisible := invisible_character(text.partition("#")[0] if words else ""):
            # Unlike slurm.conf's reader, this one keeps the CR of a CRLF as part of the last word.
            report.add(at, invisible._replace(severity="warning", fix="Retype it, and use LF line ends."))
        elif words and (words[0] not in ("required", "optional", "include") or len(words) < 2):
            message = "Slurm skips this line: it needs required, optional or include, and then a path."
            report.warning(
                "bad-syntax", at, message, "Write it like: required /usr/lib/slurm/plugin.so arguments"
            )
