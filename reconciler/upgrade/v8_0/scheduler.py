"""The Pod scheduler gets another name by default, and watches every namespace."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from reconciler.findings import Refusal, first_few, warning
from reconciler.spec.sunk_versions import DEFAULT
from reconciler.spec.value import Value
from reconciler.targets.helm.charts import charts_of
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, ValueEdit
from reconciler.upgrade.workloads import workloads

_NAME, _SCOPE = "scheduler.config.scheduler.name", "scheduler.scope.type"


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.has_scheduler:
        return
    at = crossing.near("scheduler.enabled")
    if not crossing.given(_NAME).text:
        release = _release(crossing)
        new = f"{release or 'RELEASE'}-scheduler"
        old = f"{crossing.before.namespace if release else 'NAMESPACE'}-{new}"
        message = (
            f"The Pod scheduler's default name goes from {old} to {new}. Pods whose schedulerName is the "
            "old one will wait forever, with no error."
        )
        if titles := [each.title for each in workloads(crossing)]:
            message += f" See {first_few(titles, 5)}."
        finding = warning("release-between", at, message, f"Set {_NAME}: {old}.")
        yield Advice(finding, ValueEdit.of(_NAME, Value.of(old))) if release else finding
    if not crossing.given(_SCOPE).text:
        message = (
            "The Pod scheduler will watch every namespace, and not just its own. Any Pod in the Kubernetes "
            "cluster that names it can then take nodes from your jobs."
        )
        finding = warning("default-changed", at, message, f"Set {_SCOPE}: namespace.")
        yield Advice(finding, ValueEdit.of(_SCOPE, Value.of("namespace")))


def _release(crossing: Crossing) -> str:
    """The name of the Helm release, which only a cluster.yaml with `charts` gives."""
    # The charts' versions are checked against the release that cluster.yaml names.
    stated = replace(crossing.today, sunk=crossing.today.settings.get("sunk").text or DEFAULT)
    with suppress(Refusal):
        return next((each.name for each in charts_of(stated) if each.role == "slurm"), "")
    return ""
