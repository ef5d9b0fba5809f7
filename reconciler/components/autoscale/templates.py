"""What an autoscaled set's StatefulSet has besides. It is outside the template's digest, so nothing rolls."""

import json
from copy import deepcopy
from dataclasses import replace

from reconciler.cluster.placeholders import GATE
from reconciler.components.autoscale.policy import NAME, Policy
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.workloads import layout
from reconciler.workloads.objects import add_env

_POLICY = "slurmcd.io/autoscale"


def set_of(found: Object) -> str:
    """The node set that this object runs, or ""."""
    is_set = found["kind"] == "StatefulSet"
    return str(found["spec"]["selector"]["matchLabels"].get(layout.NODE_SET, "")) if is_set else ""


def with_gates(rendered: Rendered) -> Rendered:
    if not (policies := rendered.details.get(NAME)):
        return rendered
    objects = [
        _gated(each, policies[set_of(each)]) if set_of(each) in policies else each
        for each in rendered.objects
    ]
    return replace(rendered, objects=objects)


def _gated(stateful_set: Object, policy: Object) -> Object:
    gated = deepcopy(stateful_set)
    gated["metadata"].setdefault("annotations", {})[_POLICY] = json.dumps(policy, sort_keys=True)
    pod = gated["spec"]["template"]["spec"]
    pod["schedulingGates"] = [*pod.get("schedulingGates", []), GATE]
    # For worker.sh.
    add_env(pod, SLURMCD_WOKEN="true")
    return gated


def policy_of(live: Object) -> Policy | None:
    """None also if it has been edited, which the next pass repairs."""
    try:
        return Policy(
            **{key: int(value) for key, value in json.loads(pods.annotation(live, _POLICY)).items()}
        )
    except (ValueError, TypeError, AttributeError):
        return None
