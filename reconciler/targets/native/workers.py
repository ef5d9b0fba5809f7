"""The objects that run slurmd."""

from reconciler.render.node_sets import NodeSet
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets import labels
from reconciler.targets.native import layout
from reconciler.targets.native.objects import Mount, main_container, named, slurm_pod, slurm_stateful_set
from reconciler.targets.rendered import Object


def _service_name(spec: ClusterSpec) -> str:
    return f"{spec.name}-nodes"


def service(spec: ClusterSpec) -> Object:
    return {
        **named(spec, "v1", "Service", _service_name(spec), layout.WORKER),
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
        **named(spec, "policy/v1", "PodDisruptionBudget", _service_name(spec), layout.WORKER),
        "spec": {"maxUnavailable": 0, "selector": selector},
    }


def stateful_set(spec: ClusterSpec, node_set: NodeSet, restart_keys: str) -> Object:
    spool: Mount = ("spool", {"emptyDir": {}}, layout.WORKER_SPOOL)
    pod = slurm_pod(spec, layout.WORKER, node_set.values, "worker.sh", ["slurm.key", "munge.key"], [spool])
    container = main_container(pod)
    container["env"] = [
        {
            "name": "SLURMCD_CONTROLLER",
            "value": f"{layout.controller_name(spec.name)}:{layout.CONTROLLER_PORT}",
        },
        # Kubernetes would expand $(NAME).
        {"name": "SLURMCD_NODE", "value": node_set.conf.replace("$", "$$")},
        *container.get("env", []),
    ]
    # Jobs reach each other by the names in SLURM_JOB_NODELIST.
    dns = pod.setdefault("dnsConfig", {})
    dns["searches"] = [f"{_service_name(spec)}.{spec.namespace}.svc.cluster.local", *dns.get("searches", [])]
    return slurm_stateful_set(
        spec,
        layout.WORKER,
        node_set.values,
        pod,
        name=layout.workers_name(spec.name, node_set.name),
        service=_service_name(spec),
        replicas=1 if node_set.replicas is None else node_set.replicas,
        restart_keys=restart_keys,
        own_labels={layout.NODE_SET: node_set.name},
    )
