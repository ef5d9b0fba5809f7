"""The pod scheduler reads KillWait from slurm.conf, where it always used 30 seconds."""

import re
from collections.abc import Iterator

from reconciler.findings import Finding, error, warning
from reconciler.render.settings import find, text_of
from reconciler.render.user_section import user_settings
from reconciler.spec.value import Value, names_between_commas
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result
from reconciler.upgrade.v8_2.durations import seconds_in

ID = "kill-wait"
_FIXED_KILL_WAIT = 30
_KUBERNETES_GRACE = 30
_MOST = 65535
# Without a name in the values, SUNK's is RELEASE-scheduler, and the release's name is not known here.
_OTHER_SCHEDULERS = re.compile(r"(default|kai|runai|koord|scheduler-plugins|slurm-bridge)-scheduler")


def rule(crossing: Crossing) -> Iterator[Result]:
    written, line = crossing.slurm_setting("KillWait"), find(user_settings(crossing.after), "KillWait")
    text = line.value if line else text_of(written)
    at = (line and line.origin) or crossing.at(written)
    if not text:
        return
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) > _MOST:
        message = (
            f"KillWait is {text[:40]!r}, not a whole number from 0 to {_MOST}. That stops the scheduler's "
            "reconciliation, and a running scheduler is left as it is."
        )
        yield error(ID, at, message, "Write a number of seconds, with no unit.")
        return
    if int(text) == _FIXED_KILL_WAIT or crossing.given("scheduler.enabled").data is not True:
        return
    offset = seconds_in(crossing.after.values.at("scheduler.config.scheduler.terminationOffset").text)
    old, new = (wait - (5 if offset is None else offset) for wait in (_FIXED_KILL_WAIT, int(text)))
    message = (
        f"KillWait={text} now reaches the scheduler, which used {_FIXED_KILL_WAIT}. A Pod passes admission "
        f"only with a terminationGracePeriodSeconds below {new:g}, where it was {old:g}."
    )
    yield warning(ID, at, message, "Check the workloads that are kept elsewhere.")
    yield Difference("Pods", "grace period that the scheduler admits", f"below {old:g} s", f"below {new:g} s")
    yield from _workloads(crossing, old, new)


def _workloads(crossing: Crossing, old: float, new: float) -> Iterator[Finding]:
    for manifest in crossing.repository.manifests("schedulerName"):
        if not _is_in_scope(crossing, manifest.value.at("metadata.namespace").text):
            continue
        for pod in manifest.maps():
            name, grace = pod.get("schedulerName"), pod.get("terminationGracePeriodSeconds")
            seconds = _KUBERNETES_GRACE if grace.is_null else grace.data
            if not (_is_ours(crossing, name) and isinstance(seconds, int) and seconds >= new):
                continue
            what = f"{manifest.value.get('kind').text} {manifest.value.at('metadata.name').text}".strip()
            message = (
                f"{what[:120] or 'This Pod'} will fail admission: its grace period is {seconds} s"
                f"{' by default' if grace.is_null else ''}, and must be below {new:g}."
            )
            # One that fails today too is no reason to put off the upgrade.
            report, also = (error, "") if seconds < old else (warning, " It fails today too.")
            fix = "Lower terminationGracePeriodSeconds, or raise KillWait."
            yield report(ID, manifest.at(name if grace.is_null else grace), message + also, fix)


def _is_ours(crossing: Crossing, name: Value) -> bool:
    if configured := crossing.given("scheduler.config.scheduler.name").text:
        return name.text == configured
    return name.text.endswith("-scheduler") and not _OTHER_SCHEDULERS.fullmatch(name.text)


def _is_in_scope(crossing: Crossing, namespace: str) -> bool:
    scope = crossing.after.values.at("scheduler.scope")
    listed = [name for name, _ in names_between_commas(scope.get("namespaces"))]
    return scope.get("type").text != "namespace" or not listed or not namespace or namespace in listed
