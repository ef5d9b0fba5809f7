"""Everything that the daemon may do in Kubernetes. A target that writes a new kind adds it here."""

from reconciler.components.scheduler.kube import RIGHTS
from reconciler.kube.ref import Object

# Server-side apply is a patch, and needs create too for an object that is new.
_MANAGE = "get create patch delete"
_SLINKY = "accountings controllers loginsets nodesets restapis"


def _rule(group: str, resources: str, verbs: str, name: str = "") -> Object:
    rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return rule | {"resourceNames": [name]} if name else rule


# In every namespace: one watch for each kind serves the whole fleet. No Secret is among them.
WATCH = [
    _rule("", "configmaps nodes persistentvolumeclaims pods services", "list watch"),
    _rule("", "namespaces", "get"),
    _rule("apps", "statefulsets", "list watch"),
    _rule("policy", "poddisruptionbudgets", "list watch"),
    _rule("slinky.slurm.net", _SLINKY, "list watch"),
]

# In the namespaces of the Slurm clusters.
MANAGE = [
    _rule("", "configmaps pods services", _MANAGE),
    _rule("", "secrets", f"{_MANAGE} list"),
    _rule("", "persistentvolumeclaims", "get create patch"),
    # An exec over a WebSocket begins as a GET.
    _rule("", "pods/exec", "get create"),
    # For `podConditions`.
    _rule("", "pods/status", "patch"),
    _rule("", "events", "create list"),
    _rule("", "namespaces", "create"),
    # For their pull secrets' names.
    _rule("", "serviceaccounts", "get"),
    _rule("apps", "statefulsets", _MANAGE),
    _rule("networking.k8s.io", "networkpolicies", "create delete"),
    _rule("policy", "poddisruptionbudgets", _MANAGE),
    # Slinky's `priorityClass.create`. Like a namespace, it needs this role in the whole Kubernetes cluster.
    _rule("scheduling.k8s.io", "priorityclasses", _MANAGE),
    _rule("slinky.slurm.net", _SLINKY, _MANAGE),
    # An operator's pods say in their logs why a reconfigure failed.
    _rule("", "pods/log", "get"),
]

# Only where `slurmcd install --schedule-pods` says.
SCHEDULE = [_rule(*each) for each in RIGHTS]


def at_home(lease: str) -> list[Object]:
    """In its own namespace: the Lease, and the record of the branch's head."""
    return [
        _rule("coordination.k8s.io", "leases", "create"),
        _rule("coordination.k8s.io", "leases", "get list watch update patch", lease),
        _rule("", "configmaps", "get create patch"),
    ]
