"""The cluster's affinity and tolerations now reach MySQL in full, and its affinity two more pods."""

from collections.abc import Iterator

from reconciler.findings import info, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step

ID = "cluster-affinity"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def rule(crossing: Crossing) -> Iterator[Result]:
    affinity = crossing.given("slurmCluster.spec.affinity")
    backend = crossing.after.values.at("accounting.database.backend").text
    if crossing.is_on("accounting") and backend != "external":
        new_to_mysql = {
            "tolerations": crossing.given("slurmCluster.spec.tolerations"),
            "preferred node affinity": affinity.get("nodeAffinity", _PREFERRED),
            "pod affinity": affinity.get("podAffinity"),
            "pod anti-affinity": affinity.get("podAntiAffinity"),
        }
        yield from _mysql(
            crossing, {what: value for what, value in new_to_mysql.items() if _has_terms(value)}
        )
    pods = ["the scheduler"] if crossing.given("scheduler.enabled").data is True else []
    pods += [] if crossing.given("jwt.existingSecret").text else ["the JWT secret Job"]
    if pods and _has_terms(affinity):
        message = f"slurmCluster.spec.affinity now also applies to {' and '.join(pods)}."
        message += " With no Kubernetes Node that satisfies it, those stay Pending."
        yield info(ID, crossing.at(affinity), message, "Make sure that such a Node has room.")
        yield from (Difference("Pods", pod, "any node", "the cluster's affinity") for pod in pods)


def _mysql(crossing: Crossing, new: dict[str, Value]) -> Iterator[Result]:
    is_single = crossing.after.values.at("database.mysqlCluster.replicas").data in (None, 1)
    outage = (
        " It has one replica, so slurmdbd is unavailable until it returns. Running jobs go on." * is_single
    )
    for what, value in new.items():
        message = f"The managed MySQL pod now gets the cluster's {what}, and can restart once.{outage}"
        fix = "Make sure that the MySQL pod can satisfy the rules, on a node that its volume can reach."
        yield warning(ID, crossing.at(value), message, fix)
    if new:
        yield Difference("Pods", "MySQL", "required node terms only", f"also {', '.join(new)}; may restart")
        yield Step(
            Stage.WATCH, f"The MySQL pod may restart once.{outage} Check that `sacctmgr ping` answers."
        )


def _has_terms(value: Value) -> bool:
    return bool(value.elements) or any(map(_has_terms, value.entries.values()))
