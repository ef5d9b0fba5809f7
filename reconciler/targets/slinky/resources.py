"""What a write to one of Slinky's resources has its operator do. Nothing here asks the cluster."""

from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.targets.operated.slinky_api import API, as_decoded

# The main container of each kind's pods.
COMPONENTS = {
    "Controller": "slurmctld",
    "Accounting": "slurmdbd",
    "RestApi": "slurmrestd",
    "LoginSet": "login",
    "NodeSet": "slurmd",
}
# Each field that names ConfigMaps of scripts, with slurm.conf's key for them.
SCRIPT_REFS = {
    "prologScriptRefs": "Prolog",
    "epilogScriptRefs": "Epilog",
    "prologSlurmctldScriptRefs": "PrologSlurmctld",
    "epilogSlurmctldScriptRefs": "EpilogSlurmctld",
}
FILE_REFS = ("configFileRefs", *SCRIPT_REFS)
# Beside the template and the main container, the fields that a kind's pods are made of.
_POD_FIELDS = {
    "Controller": ("logfile", "reconfigure", "inplaceReconfigure", "jwksKeyRef", *FILE_REFS),
    "Accounting": ("extraConf", "storageConfig", "jwksKeyRef"),
    "RestApi": (),
    "LoginSet": ("initconf", "extraSshdConfig", "rootSshAuthorizedKeys", "sssdConfRef"),
    "NodeSet": ("logfile", "extraConf", "ssh", "ordinalPadding", "oversubscribeNode"),
}
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "nodeName")


def is_resource(found: Object, kind: str | None = None) -> bool:
    return found["apiVersion"] == API and found["kind"] in ((kind,) if kind else COMPONENTS)


def image_of(resource: Object) -> str | None:
    image: str | None = resource["spec"].get(COMPONENTS[resource["kind"]], {}).get("image")
    return image


def pod_changes(live: Object, wanted: Object) -> list[str]:
    """The fields for which the operator would make other pods."""
    keys = ("template", COMPONENTS[wanted["kind"]], *_POD_FIELDS[wanted["kind"]])
    changed = [key for key in keys if _field(live, key) != _field(wanted, key)]
    if wanted["spec"].get("inplaceReconfigure") is False:
        changed = [key for key in changed if key != "reconfigure"]
    # A NodeSet's own labels reach only the pods that it makes from then on.
    marks = [
        [each["metadata"].get(key) or {} for key in ("labels", "annotations")] for each in (live, wanted)
    ]
    return changed + ["metadata"] * (wanted["kind"] != "NodeSet" and not _has_all(*marks))


def _has_all(live: list[Object], wanted: list[Object]) -> bool:
    return all(given.items() <= has.items() for has, given in zip(live, wanted, strict=True))


def _field(resource: Object, key: str) -> Any:
    found = as_decoded(resource["spec"].get(key)) or None
    if key == "template" and found:
        return {part: each for part, each in found.items() if each} or None
    return None if key == "ssh" and not (found and found.get("enabled")) else found


def slurm_name(node_set: Object) -> str:
    """That of its NodeSet line, its feature and its partition."""
    hostname: str = node_set["spec"].get("template", {}).get("spec", {}).get("hostname") or ""
    return hostname.strip("-") or node_set["metadata"]["name"]


def lines_of(node_set: Object) -> list[str]:
    """Those that the operator puts into slurm.conf."""
    name, partition = slurm_name(node_set), node_set["spec"].get("partition") or {}
    line = f"PartitionName={name} Nodes={name} {partition.get('config') or ''}".strip()
    return [f"NodeSet={name} Feature={name}", *[line] * bool(partition.get("enabled"))]


def strategy_of(node_set: Object) -> str:
    return str((node_set["spec"].get("updateStrategy") or {}).get("type") or "RollingUpdate")


def is_per_machine(node_set: Object) -> bool:
    return bool(node_set["spec"].get("scalingMode") == "DaemonSet")


def is_seen(node_set: Object) -> bool:
    return bool(node_set.get("status", {}).get("observedGeneration") == node_set["metadata"]["generation"])


def autoscaler_of(live: Object) -> str | None:
    """Whoever last used the scale subresource, unless that was a person."""
    for entry in live["metadata"].get("managedFields", []):
        is_scaler = entry.get("subresource") == "scale" and "f:replicas" in entry["fieldsV1"].get(
            "f:spec", {}
        )
        if is_scaler and not entry["manager"].startswith(("kubectl", FIELD_MANAGER)):
            return str(entry["manager"])
    return None


def last_applied(live: Object) -> str:
    """When we last changed it, as Kubernetes writes a time."""
    entries = live["metadata"].get("managedFields", [])
    ours = (each for each in entries if (each["manager"], each["operation"]) == (FIELD_MANAGER, "Apply"))
    return str(max((each["time"] for each in ours), default=""))


def _has_old_pods(live: Object) -> bool:
    status = live.get("status", {})
    return is_seen(live) and bool(status.get("updatedReplicas", 0) < status.get("replicas", 0))


def shrinks(write: Write) -> bool:
    return write.live is not None and bool(
        write.wanted["spec"].get("replicas", 1) < write.live["spec"].get("replicas", 1)
    )


def kept_from_operator(wanted: Object, live: Object | None) -> Object:
    """A NodeSet as it is written for now, so that the operator deletes none of its pods.

    The operator takes a node whose jobs are all suspended for drained. So roll.py does the deleting.
    """
    fields = dict(wanted["spec"])
    if live is None:
        return {**wanted, "spec": {"replicas": 1} | fields}
    now = live["spec"].get("replicas", 1)
    if autoscaler_of(live):
        fields.pop("replicas", None)
    elif "replicas" not in fields or not is_per_machine(wanted):
        # To stop giving the field would reset it.
        fields["replicas"] = max(fields.get("replicas", now), now)
    is_rolling = (
        pod_changes(live, wanted)
        or _has_old_pods(live)
        or (strategy_of(live) == "OnDelete" and not is_seen(live))
    )
    if strategy_of(wanted) == "RollingUpdate" and is_rolling:
        fields["updateStrategy"] = (fields.get("updateStrategy") or {}) | {"type": "OnDelete"}
    return {**wanted, "spec": fields}


def operator_removes_pods(write: Write) -> bool:
    """Where it can't be kept from doing so."""
    live, wanted = write.live, write.wanted
    if live is None or not is_resource(wanted, "NodeSet"):
        return False
    old, new = ((_field(each, "template") or {}).get("spec", {}) for each in (live, wanted))
    is_moved = is_per_machine(wanted) and any(old.get(key) != new.get(key) for key in _PLACEMENT)
    is_handed_over = strategy_of(live) != "ScheduledUpdate" and _has_old_pods(live)
    is_scheduled = strategy_of(wanted) == "ScheduledUpdate" and (pod_changes(live, wanted) or is_handed_over)
    return bool(is_moved or is_scheduled or is_per_machine(live) != is_per_machine(wanted))


def changes_slurm_conf(write: Write) -> bool:
    """Or another file that the operator makes."""
    live, wanted = write.live, write.wanted
    if is_resource(wanted, "NodeSet"):
        return live is None or lines_of(live) != lines_of(wanted)
    if wanted["kind"] == "ConfigMap":
        return live is None or (live.get("data") or {}) != (wanted.get("data") or {})
    if live is None or not is_resource(wanted, "Controller"):
        return is_resource(wanted, "Controller")
    metrics = [bool((each["spec"].get("metrics") or {}).get("enabled")) for each in (live, wanted)]
    return metrics[0] != metrics[1] or any(
        _field(live, key) != _field(wanted, key) for key in ("extraConf", "accountingRef")
    )


def restarts(writes: Sequence[Write]) -> Iterator[tuple[Write, list[str]]]:
    """Each resource whose pods are replaced, with the fields or the objects that cause it."""
    for write in writes:
        if write.live is None or not is_resource(write.wanted):
            continue
        causes, fields = pod_changes(write.live, write.wanted), write.wanted["spec"]
        if fields.get("inplaceReconfigure") is False:
            causes += ["slurm.conf"] * any(_is_hashed(each, write.wanted) for each in writes)
        if write.ref.kind == "LoginSet":
            sssd = ("Secret", fields["sssdConfRef"]["name"])
            causes += [
                str(each.ref) for each in writes if (each.ref.kind, each.ref.name) == sssd and each.alters
            ]
        if causes:
            yield write, causes


def _is_hashed(write: Write, controller: Object) -> bool:
    """Of a ConfigMap of scripts, only the names are in slurm.conf."""
    if write.ref.kind != "ConfigMap":
        return changes_slurm_conf(write)
    scripts = {each["name"] for key in SCRIPT_REFS for each in controller["spec"].get(key) or []}
    names = [(each or {}).get("data", {}).keys() for each in (write.live, write.wanted)]
    return write.ref.name in scripts and names[0] != names[1]


def state_loss(writes: Sequence[Write]) -> str:
    """Why slurmctld would start again with none of its jobs, if it would."""
    for write in (each for each in writes if each.live and is_resource(each.wanted, "Controller")):
        old, new = (each["spec"].get("persistence") or {} for each in (write.live or {}, write.wanted))
        if (old.get("existingClaim") or "") != (new.get("existingClaim") or ""):
            return "would get another volume for its state"
        if new.get("enabled") is False and any(each is write for each, _ in restarts(writes)):
            return "would restart, and with persistence off it keeps no state"
    return ""


def replacements(writes: Sequence[Write]) -> Iterator[tuple[Ref, str]]:
    for write, causes in restarts(writes):
        ref, why = write.ref, ", ".join(causes)
        if ref.kind == "Controller":
            yield ref, f"the operator restarts slurmctld ({why}); running jobs carry on"
        elif ref.kind == "NodeSet":
            yield ref, f"{ref.name} rolls ({why}), each worker once it has drained"
        else:
            yield ref, f"the operator restarts {COMPONENTS[ref.kind]} ({why})"


def effects(wanted: Sequence[Object], writes: Sequence[Write]) -> Iterator[tuple[Ref, str]]:
    yield from replacements(writes)
    counts = {Ref.of(each): each["spec"].get("replicas") for each in wanted if is_resource(each, "NodeSet")}
    for write in writes:
        count = counts.get(write.ref)
        if count is not None and count < write.wanted["spec"].get("replicas", 0):
            yield write.ref, f"{write.ref.name} shrinks to {count}, once the other workers have drained"
        elif operator_removes_pods(write):
            yield write.ref, f"the operator drains and removes pods of {write.ref.name}"
