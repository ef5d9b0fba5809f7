"""Jobs on a Spot machine are requeued when the warning of its preemption comes."""

import json
import re
from collections.abc import Iterator

from reconciler.findings import Finding, first_few, info, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.partitions import partitions
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import sets_in

ID = "spot-requeue"
# The label of a Spot machine is not known, so the word has to do.
_SPOT = re.compile("(?<![a-z])spot(?![a-z])", re.IGNORECASE)


def rule(crossing: Crossing) -> Iterator[Finding]:
    sets = crossing.node_sets if crossing.runs_sunk else []
    spot = {each.name for each in sets if _is_spot(each)}
    members = {
        each.name: {one.name for one in sets_in(each, sets)} for each in partitions(crossing.after, sets)[0]
    }
    for each in (each for each in sets if each.name in spot):
        message = (
            f"Node set {each.name} seems to be on Spot machines. From 8.3, when one is about to be taken "
            "back, its jobs are requeued and start again from the top."
        )
        if mixed := [name for name, held in members.items() if each.name in held and held - spot]:
            message += f" A job in partition {first_few(mixed, 5)} can land there without asking for Spot."
            yield warning(
                ID, each.origin, message, "Keep the set in a partition of its own, and in no other."
            )
        else:
            yield info(ID, each.origin, message, "See that those jobs can safely run twice.")


def _is_spot(node_set: NodeSet) -> bool:
    terms = node_set.values.at("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution")
    wanted = [
        each.plain()
        for term in terms.get("nodeSelectorTerms").elements
        for each in term.get("matchExpressions").elements
        if each.get("operator").text in ("In", "Exists")
    ]
    return bool(_SPOT.search(json.dumps([node_set.features, wanted])))
