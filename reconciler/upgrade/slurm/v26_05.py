"""Arriving at Slurm 26.05."""

import re
from collections.abc import Iterator

from reconciler.findings import info, warning
from reconciler.slurm import conf
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, SettingEdit
from reconciler.upgrade.slurm.reading import adding, is_whole, line_at, mentions, options

_JOB_FOLDER = re.compile(r"(?:cgroup|slurmstepd\.scope)\S{0,200}?/job_")
_OTHER_USER = re.compile(r"(?i:\bsbatch\b).{0,500}?\s--[ug]id\b")
_EXCLUSIVE = {"ExclusiveUser": "USER", "ExclusiveTopo": "TOPO"}
_OLD_ORDER = "CR_NO_DIST_TOPO_BLOCK"
_HEALTH_TIMEOUT = 60


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("26.05"):
        return
    yield Difference("Behaviour", "a REST request that can't be carried out", "500", "422")
    yield from _job_folders(crossing)
    yield from _task_order(crossing)
    yield from _deprecations(crossing)
    view = crossing.will.conf
    interval = view.get("HealthCheckInterval")
    is_short = (
        interval and re.fullmatch("[0-9]{1,5}", interval.value) and 0 < int(interval.value) <= _HEALTH_TIMEOUT
    )
    if is_short and not view.get("HealthCheckTimeout"):
        message = (
            f"Slurm logs an error, as this is not above the new HealthCheckTimeout of {_HEALTH_TIMEOUT} s."
        )
        fix = "Set HealthCheckTimeout lower, if the checks end in that time."
        yield warning("health-check-timeout", line_at(crossing, interval), message, fix)
    is_open = view.get("MetricsAuthUsers") or "ignore_private_data" in options(crossing, "MetricsParameters")
    if view.value("MetricsType") and view.value("PrivateData") and not is_open:
        at = line_at(crossing, view.get("PrivateData"), view.get("MetricsType"))
        fix = "Name the scraper's user in MetricsAuthUsers, or set MetricsParameters=ignore_private_data."
        yield warning(
            "metrics-private",
            at,
            "With PrivateData, Prometheus is refused (401) when it asks for metrics.",
            fix,
        )


def _job_folders(crossing: Crossing) -> Iterator[Result]:
    cgroup = conf.effective(crossing.will.rendered.files, "cgroup.conf")
    if cgroup.get("CgroupJobIdPaths") or cgroup.value("CgroupPlugin") in ("disabled", "cgroup/v1"):
        return
    yield Difference("Behaviour", "a job's folder in cgroup v2", "job_ID", "named by its SLUID")
    for at in mentions(crossing, "/job_", _JOB_FOLDER):
        message = (
            "This looks for a job's cgroup under job_ID, and will find nothing: the folder is now "
            "named by the job's SLUID, a longer id of Slurm's."
        )
        fix = "Set CgroupJobIdPaths=yes in cgroup.conf, which needs Slurm 26.05.2 or later."
        edit = SettingEdit("CgroupJobIdPaths", "yes", file="cgroup.conf")
        yield Advice(warning("cgroup-folders", at, message, fix), edit)


def _task_order(crossing: Crossing) -> Iterator[Result]:
    view, key = crossing.will.conf, "SelectTypeParameters"
    plugin, file = view.get("TopologyPlugin"), crossing.will.rendered.files.get("topology.yaml")
    has_topology = file or (plugin and not plugin.value.endswith(("flat", "default", "none")))
    if (
        not has_topology
        or _OLD_ORDER.lower() in options(crossing, key)
        or "linear" in view.value("SelectType")
    ):
        return
    at = (file and file.origin(1)) or line_at(crossing, plugin)
    message = "A step's tasks now go to its nodes in the topology's order, so ranks may land elsewhere."
    finding = warning("task-order", at, message, f"For the old order, add {_OLD_ORDER} to {key}.")
    if view.value(key):
        yield Advice(finding, adding(crossing, key, _OLD_ORDER))
    else:
        # Slurm's default holds only while the key is unset.
        yield (
            Advice(finding, adding(crossing, key, "CR_Core_Memory", _OLD_ORDER))
            if is_whole(crossing)
            else finding
        )


def _deprecations(crossing: Crossing) -> Iterator[Result]:
    for name, line in crossing.will.conf.partitions.items():
        for old, new in _EXCLUSIVE.items():
            if line.origin and (line.option(old) or "").lower() in ("yes", "true", "up", "1"):
                message = f"{old} on partition {name[:64]} is deprecated, and still works."
                yield info("slurm-deprecated", line.origin, message, f"Write Exclusive={new}.")
    for at in mentions(crossing, "id", _OTHER_USER):
        message = "sbatch's --uid and --gid are deprecated."
        yield warning("slurm-deprecated", at, message, "Become the user before you submit.")
