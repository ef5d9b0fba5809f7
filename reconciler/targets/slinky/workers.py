"""NodeSets. Partitions are all in extraConf, so that no slurm.conf ever names a set that it lacks."""

import re

from reconciler.findings import Finding, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.slinky.objects import container, resource, sidecar, template
from reconciler.workloads.layout import workers_name

_REASON = re.compile(r'(?<=\bReason=)("[^"]*"|\S+)')


def node_set(spec: ClusterSpec, each: NodeSet, findings: list[Finding]) -> Object:
    slurmd = container(spec, each.values, "slurmd")
    # Given the pod's limits, Slinky's image reserves the rest of the machine, on top of our own sizes.
    sizes = {"POD_CPUS": each.cpus, "POD_MEMORY": each.real_memory}
    env = {name: {"name": name, "value": "0"} for name, size in sizes.items() if size}
    if env := env | {variable.get("name"): variable for variable in slurmd.get("env", [])}:
        slurmd["env"] = list(env.values())
    fields = {
        "controllerRef": {"name": spec.name},
        **({} if each.replicas is None else {"replicas": each.replicas}),
        "slurmd": slurmd,
        "logfile": sidecar(slurmd),
        "template": template(spec, each.values, compute=True),
        "extraConf": _node_conf(each, findings),
        "partition": {"enabled": False},
        "updateStrategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxUnavailable": _max_unavailable(spec, findings)},
        },
    }
    if (shares := each.values.get("oversubscribeNode")).data and spec.slinky >= "1.2":
        fields["oversubscribeNode"] = True
    elif shares.data:
        message = f"Slinky {spec.slinky} has no oversubscribeNode."
        findings.append(warning("no-effect", shares.origin or each.origin, message, "Remove it."))
    return resource(spec, "NodeSet", workers_name(spec.name, each.name), fields)


def _node_conf(each: NodeSet, findings: list[Finding]) -> str:
    """The operator cuts this at every space, panics at a piece with no `=`, and puts it in single quotes."""
    text = _REASON.sub(lambda match: re.sub(r"[^\w.:-]+", "_", match[0].strip('"')), each.conf)
    if found := re.search(r"(\w+)=\S*['\"]", text):
        message = f"{found[1]} of node set {each.name} holds a space or a quote, which Slinky can't pass on."
        at = each.values.get("config", found[1]).origin or each.origin
        findings.append(error("unsafe-value", at, message, "Write it as one word."))
    return text


def _max_unavailable(spec: ClusterSpec, findings: list[Finding]) -> int | str:
    value = spec.values.at("compute.maxUnavailable")
    if not re.fullmatch(r"[1-9][0-9]{0,5}%?", value.text):
        message = f"compute.maxUnavailable is {value.text!r}."
        fix = "Write a number of pods above 0, or a share such as 10%."
        findings.append(error("bad-quantity", value.origin or spec.origin, message, fix))
        return 1
    return value.text if value.text.endswith("%") else int(value.text)
