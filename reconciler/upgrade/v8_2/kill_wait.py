"""The pod scheduler reads KillWait from slurm.conf, where it always used 30 seconds."""

import re
from collections.abc import Iterator

from reconciler.findings import Finding, error, warning
from reconciler.render.settings import find, text_of
from reconciler.render.user_section import user_settings
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result
from reconciler.upgrade.v8_2.durations import seconds_in
from reconciler.upgrade.workloads import workloads

ID = "kill-wait"
_FIXED_KILL_WAIT = 30
_KUBERNETES_GRACE = 30
_MOST = 65535


def rule(crossing: Crossing) -> Iterator[Result]:
    written, line = crossing.slurm_setting("KillWait"), find(user_settings(crossing.after), "KillWait")
    text = line.value if line else text_of(written)
    at = (line and line.origin) or crossing.at(written)
    if not text:
        return
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) > _MOST:
        message = (
            f"KillWait is {text[:40]!r}, not a whole number from 0 to {_MOST}. SUNK's operator then stops "
            "updating the Pod scheduler, which keeps its old image and settings."
        )
        yield error(ID, at, message, "Write a number of seconds, with no unit.")
        return
    if int(text) == _FIXED_KILL_WAIT or not crossing.has_scheduler:
        return
    offset = seconds_in(crossing.after.values.at("scheduler.config.scheduler.terminationOffset").text)
    old, new = (wait - (5 if offset is None else offset) for wait in (_FIXED_KILL_WAIT, int(text)))
    message = (
        f"KillWait={text} now reaches SUNK's Pod scheduler, which used {_FIXED_KILL_WAIT}. It will take "
        f"only Pods with a terminationGracePeriodSeconds below {new:g}, where it was {old:g}."
    )
    yield warning(ID, at, message, "Check that setting in workloads that are not in this repository.")
    yield Difference("Pods", "grace period that the scheduler admits", f"below {old:g} s", f"below {new:g} s")
    yield from _workloads(crossing, old, new)


def _workloads(crossing: Crossing, old: float, new: float) -> Iterator[Finding]:
    for workload in workloads(crossing):
        for pod in workload.pods:
            name, grace = pod.get("schedulerName"), pod.get("terminationGracePeriodSeconds")
            seconds = _KUBERNETES_GRACE if grace.is_null else grace.data
            if not (isinstance(seconds, int) and seconds >= new):
                continue
            message = (
                f"{workload.title} will fail admission, and so never run: its grace period is {seconds} s"
                f"{' by default' if grace.is_null else ''}, and must be below {new:g}."
            )
            # One that fails today too is no reason to put off the upgrade.
            report, also = (error, "") if seconds < old else (warning, " It fails today too.")
            fix = "Lower its terminationGracePeriodSeconds, or raise KillWait."
            yield report(ID, workload.manifest.at(name if grace.is_null else grace), message + also, fix)
