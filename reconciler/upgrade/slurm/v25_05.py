"""Arriving at Slurm 25.05."""

from collections.abc import Iterator

from reconciler.findings import info, warning
from reconciler.slurm import conf
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, SettingEdit
from reconciler.upgrade.slurm.reading import adding, line_at, options


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("25.05"):
        return
    view = crossing.will.conf
    timeout = f"{crossing.was.conf.value('GetEnvTimeout', '2')} s"
    yield Difference("Behaviour", "the wait for a user's environment", timeout, "120 s")
    sender = view.get("JobCompType")
    is_sent = sender and sender.value.endswith(("kafka", "elasticsearch"))
    if sender and is_sent and "send_script" not in options(crossing, "JobCompParams"):
        message = f"{sender.value} no longer sends each job's batch script, so your records will lack it."
        finding = warning(
            "script-not-sent", line_at(crossing, sender), message, "Add send_script to JobCompParams."
        )
        yield Advice(finding, adding(crossing, "JobCompParams", "send_script"))
    if (line := view.get("TopologyPlugin")) and line.origin and line.value == "topology/default":
        message = "topology/default is now called topology/flat. The old name still works."
        finding = info("slurm-renamed", line.origin, message, "Write the new name.")
        yield Advice(finding, SettingEdit(line.key, "topology/flat", line.origin))
    if (line := view.get("LogTimeFormat")) and line.origin and "format_stderr" in options(crossing, line.key):
        kept = ",".join(each for each in view.items(line.key) if each.lower() != "format_stderr")
        finding = info(
            "slurm-deprecated", line.origin, "format_stderr is gone, and is ignored.", "Remove it."
        )
        yield Advice(finding, SettingEdit(line.key, kept or None, line.origin))
    plugin = conf.effective(crossing.will.rendered.files, "cgroup.conf").get("CgroupPlugin")
    if plugin and plugin.value == "cgroup/v1":
        message = "cgroup v1 is deprecated. Jobs still run with it, until a later release drops it."
        yield warning(
            "slurm-deprecated", line_at(crossing, plugin), message, "Move the machines to cgroup v2."
        )
