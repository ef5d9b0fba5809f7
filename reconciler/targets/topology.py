"""The generated topology on a live cluster: where the workers are, and keeping slurmctld in step."""

import re
import time
from dataclasses import dataclass, replace

from reconciler.cluster.controller import Controller
from reconciler.findings import Trouble, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf, hostlist, power
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.node import Node
from reconciler.slurm.topology_conf import read_topology_conf
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.base import Target
from reconciler.topology import stored
from reconciler.topology.claims import claims_of, labels_decide
from reconciler.topology.generate import Places, with_file, with_topology
from reconciler.topology.plan import CONF, NOWHERE, YAML, Plan, etc_config_maps
from reconciler.workers.pool import node_name

_WORKER = "slurmd"
# A worker younger than this is about to register, which no Kubernetes event announces.
_REGISTER_SECONDS = 30


@dataclass(frozen=True)
class Survey:
    # Empty if no node has a label, so that nodes which come and go then change nothing.
    places: Places
    expects_more: bool = False


def survey(target: Target, plan: Plan, before: Places) -> Survey:
    """Slurm places only the nodes that it has when it reads the file, so these are the ones to list.

    A node whose pod is being replaced stays where it was `before`, until the new pod has a Node.
    """
    site = target.site
    workers = {node_name(pod): pod for pod in target.pods(_WORKER) if pod["spec"].get("nodeName")}
    hosts = (
        {each["metadata"]["name"]: _labels(each) for each in site.kube.list("v1", "Node", metadata_only=True)}
        if workers
        else {}
    )
    known = dict(before) | {
        name: plan.place(hosts[pod["spec"]["nodeName"]] | _labels(pod))
        for name, pod in workers.items()
        if pod["spec"]["nodeName"] in hosts
    }
    if set(known.values()) <= {NOWHERE}:
        return Survey({})
    try:
        controller = target.controller()
        nodes = controller.nodes() if controller else None
    except Trouble:
        nodes = None
    members = set(before if nodes is None else nodes)
    # A reconfigure now would keep the job that is waking it waiting for up to 30 s more.
    known |= {
        name: before.get(name, NOWHERE) for name, node in (nodes or {}).items() if power.is_awaited(node)
    }
    places = {name: known.get(name, NOWHERE) for name in sorted(members)}
    expects_more = any(name not in members and _is_young(pod) for name, pod in workers.items())
    return Survey({} if set(places.values()) <= {NOWHERE} else places, expects_more)


def _labels(found: Object) -> dict[str, str]:
    return dict(found["metadata"].get("labels", {}))


def _is_young(pod: Object) -> bool:
    since = pods.started_at(pod, _WORKER)
    age = time.time() - since if since else pods.age(pod)
    return age < _REGISTER_SECONDS and not pods.is_leaving(pod)


def placed(target: Target, rendered: Rendered, plan: Plan, places: Places) -> Rendered:
    files = with_topology(rendered.files, plan, places)
    details = rendered.details | stored.details_of(plan, places)
    return target.with_files(replace(rendered, files=files, details=details))


def with_etc_config_maps(target: Target, spec: ClusterSpec, rendered: Rendered) -> Rendered:
    """For `resolve`: a topology file in controller.etcConfigMap takes the generated one's place."""
    own: dict[str, SlurmFile] = {}
    findings = list(rendered.findings)
    if not (names := etc_config_maps(spec)):
        return rendered
    for name in names:
        at = name.origin or spec.origin
        found = target.site.kube.get(Ref("v1", "ConfigMap", spec.namespace, name.text))
        if found is None:
            message = f"There is no ConfigMap {name.text[:80]} in {spec.namespace} to look for a topology in."
            findings.append(warning("config-map-missing", at, message, "Create it, or remove its name here."))
        for path, text in (found or {}).get("data", {}).items():
            if path in (YAML, CONF):
                own[path] = SlurmFile(text, (at,) * (text.count("\n") + 1))
    details, plan = rendered.details, stored.plan_in(rendered.details)
    if plan and not own:
        files = with_topology(rendered.files, plan, {})
    else:
        kind = read_topology_conf(conf.read(own, CONF).directives).kind if CONF in own else None
        files = with_file(rendered.files, own, kind)
        details = {key: value for key, value in details.items() if key != stored.KEY}
    return target.with_files(replace(rendered, files=files, details=details, findings=findings))


def release_claims(controller: Controller, rendered: Rendered) -> None:
    """Before a reconfigure: have no node name a unit, as one may after `scontrol update` or under SUNK."""
    if labels_decide(rendered) and (claims := claims_of(controller.recent_nodes())):
        names = hostlist.compress(name for some in claims.values() for name in some)
        controller.scontrol(["update", f"NodeName={names}", "Topology="])


def lacks_nodes(controller: Controller, rendered: Rendered, nodes: dict[str, Node]) -> bool:
    """Whether a listed node was deleted and has registered again, which only a reconfigure makes up for."""
    plan = stored.plan_in(rendered.details)
    places = stored.places_in(rendered.details, plan) if plan else {}
    # Slurm 24.11 prints the file's lists, whichever nodes it has placed.
    if plan is None or not plan.as_yaml or not places:
        return False
    name = "tree" if any(place.path for place in places.values()) else "block"
    # scontrol can print a topology only if the real files lie beside its slurm.conf.
    shown = controller.ask(f"unset SLURM_CONF; scontrol show topology {name}")
    live = {node for hosts in re.findall(r"\bNodes=(\S+)", shown) for node in hostlist.expand(hosts)}
    return any(each in nodes and not nodes[each].fields.get("Topology") for each in places.keys() - live)
