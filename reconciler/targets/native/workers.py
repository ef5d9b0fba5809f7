"""The objects that run slurmd."""

from reconciler.render import labels
from reconciler.render.node_sets import NodeSet
from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.workloads import layout
from reconciler.workloads.objects import (
    Mount,
    add_env,
    named,
    search_workers,
    slurm_pod,
    slurm_stateful_set,
)


def service(spec: ClusterSpec) -> Object:
    return {
        **named(spec, "v1", "Service", layout.nodes_name(spec.name), layout.WORKER),
        "spec": {
            "clusterIP": "None",
            "selector": labels.of_component(spec.name, layout.WORKER),
            "ports": [{"name": "slurmd", "port": layout.WORKER_PORT}],
            "publishNotReadyAddresses": True,
        },
    }


def disruption_budget(spec: ClusterSpec) -> Object:
    """No worker may be evicted until the pass has drained it, so that no job can start in between."""
    selector = {
        "matchLabels": labels.of_component(spec.name, layout.WORKER),
        "matchExpressions": [{"key": layout.EVICTABLE, "operator": "DoesNotExist"}],
    }
    return {
        **named(spec, "policy/v1", "PodDisruptionBudget", layout.nodes_name(spec.name), layout.WORKER),
        "spec": {"maxUnavailable": 0, "selector": selector},
    }


def stateful_set(spec: ClusterSpec, node_set: NodeSet, restart_keys: str, s6_script: str) -> Object:
    spool: Mount = ("spool", {"emptyDir": {}}, layout.WORKER_SPOOL)
    pod = slurm_pod(spec, layout.WORKER, node_set.values, "worker.sh", ["slurm.key", "munge.key"], [spool])
    address = f"{layout.controller_name(spec.name)}:{layout.CONTROLLER_PORT}"
    add_env(pod, SLURMCD_CONTROLLER=address, SLURMCD_NODE=node_set.conf, SLURMCD_S6=s6_script)
    search_workers(spec, pod)
    return slurm_stateful_set(
        spec,
        layout.WORKER,
        node_set.values,
        pod,
        name=layout.workers_name(spec.name, node_set.name),
        service=layout.nodes_name(spec.name),
        replicas=1 if node_set.replicas is None else node_set.replicas,
        restart_keys=restart_keys,
        own_labels={layout.NODE_SET: node_set.name},
    )
