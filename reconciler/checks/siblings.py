"""The rules of cgroup.conf, gres.conf and plugstack.conf that go beyond a key and its type."""

from reconciler.checks.report import Report, blame, quote
from reconciler.checks.settings import has_task_cgroup
from reconciler.checks.syntax import CONFLICT_MARKER, conflict_marker, invisible_character
from reconciler.checks.values import TRUE
from reconciler.slurm.conf import SPACE, Directive, Effective
from reconciler.slurm.files import SlurmFile

_CONSTRAINTS = ("ConstrainRAMSpace", "ConstrainSwapSpace", "ConstrainCores", "ConstrainDevices")


def check_cgroup(report: Report, cgroup: Effective, conf: Effective) -> None:
    constraints = [key for key in _CONSTRAINTS if cgroup.value(key).lower() in TRUE]
    if not has_task_cgroup(conf):
        for key in constraints:
            message = f"{key} does nothing, since TaskPlugin in slurm.conf lacks task/cgroup."
            at = blame(cgroup.get(key), conf.get("TaskPlugin"))
            if at.origin:
                report.warning("no-effect", at, message, "Add task/cgroup to TaskPlugin.")
    elif "overmemorykill" in conf.value("JobAcctGatherParams").lower() and {*_CONSTRAINTS[:2]} & {
        *constraints
    }:
        message = "OverMemoryKill can't be used while task/cgroup constrains memory."
        report.error(
            "conflicting-settings", blame(conf.get("JobAcctGatherParams")), message, "Remove OverMemoryKill."
        )
    if cgroup.value("CgroupPlugin") == "disabled":
        for key in ("ProctrackType", "TaskPlugin", "JobAcctGatherType"):
            if "cgroup" in conf.value(key):
                message = f"{key} uses cgroups, so slurmd exits with CgroupPlugin=disabled."
                at = blame(conf.get(key), cgroup.get("CgroupPlugin"))
                report.error(
                    "conflicting-settings", at, message, f"Turn cgroups on, or choose another {key}."
                )


def check_gres(report: Report, directives: list[Directive], conf: Effective | None) -> None:
    types = {name.lower() for name in conf.items("GresTypes")} if conf else None
    for line in directives:
        if line.key.lower() not in ("name", "nodename"):
            continue
        name = line.value if line.key.lower() == "name" else line.option("Name")
        if name and types is not None and name.lower() not in types:
            message = f"slurmd ignores this line, since {quote(name)} is not among slurm.conf's GresTypes."
            report.warning("no-effect", line, message, "Add it to GresTypes.")
        if line.key.lower() == "nodename":
            report.hosts(line, line.value)
        file = line.option("File") or line.option("Files")
        if file and line.option("MultipleFiles"):
            report.error(
                "conflicting-settings", line, "slurmd exits on File with MultipleFiles.", "Keep one of them."
            )
        devices = report.hosts(line, file) if file else None
        count = line.option("Count") or ""
        shared = name in ("mps", "shard")
        if devices and count.isdecimal() and count.lstrip("0") != str(len(devices)) and not shared:
            message = f"File names {len(devices)} devices, so slurmd exits on a Count of {quote(count)}."
            report.error("conflicting-settings", line, message, "Remove Count, which File implies.")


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
