"""The scratch pod: the candidate's images, idle, with none of its keys, state, data or network."""

from dataclasses import dataclass

from reconciler.digest import digest
from reconciler.kube.ref import Object
from reconciler.render import labels
from reconciler.render.rendered import Rendered, WorkerSet

COMPONENT = "preflight"
CONTROLLER = "controller"
# Only to be asked for its release, and only if it has an image of its own.
ACCOUNTING = "accounting"
# Preflight brings its own copy of what the real pods have here.
_SLURMS_OWN = ("/etc/slurm", "/etc/jwt", "/run", "/var/log/slurm", "/var/spool/slurm")


@dataclass(frozen=True)
class Scratch:
    pod: Object
    # By container: the node sets that it stands for.
    workers: dict[str, list[WorkerSet]]
    # The folders that the real pods mount and this one does not.
    unseen: list[str]
    # The ServiceAccounts whose pull secrets the real pods get.
    accounts: list[str]


def scratch_for(cluster: str, namespace: str, rendered: Rendered) -> Scratch:
    volumes: dict[str, Object] = {}
    unseen: set[str] = set()

    def container(image: str, pod: Object, main: str) -> Object:
        real: Object = next((each for each in pod.get("containers", []) if each["name"] == main), {})
        sources = {volume["name"]: volume for volume in pod.get("volumes", [])}
        mounts = []
        for mount in real.get("volumeMounts", []):
            if mount["mountPath"].startswith(_SLURMS_OWN):
                continue
            # A ConfigMap may hold scripts. Any other volume may hold the user's data or secrets.
            if source := sources.get(mount["name"], {}).get("configMap"):
                name = f"files-{digest(source)}"
                volumes[name] = {"name": name, "configMap": {**source, "optional": True}}
                mounts.append({**mount, "name": name})
            else:
                unseen.add(mount["mountPath"])
        security = real.get("securityContext", {})
        return {
            "image": image,
            "imagePullPolicy": real.get("imagePullPolicy", "IfNotPresent"),
            # The loop reaps what preflight kills.
            "command": ["sh", "-c", "trap exit TERM; while :; do sleep 3600 & wait; done"],
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "8Gi"}},
            "securityContext": {key: security[key] for key in security if key.startswith("runAs")},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": mounts,
        }

    model = rendered.controller_pod
    containers = {CONTROLLER: container(str(rendered.controller_image), model, "slurmctld")}
    if (image := rendered.accounting_image) not in (None, rendered.controller_image):
        containers[ACCOUNTING] = containers[CONTROLLER] | {"image": image, "volumeMounts": []}
    workers: dict[str, list[WorkerSet]] = {}
    for each in rendered.workers:
        made = container(each.image, each.pod, "slurmd")
        name = f"worker-{digest(made)[:8]}"
        containers[name] = made
        workers.setdefault(name, []).append(each)
    real = [model, *(each.pod for each in rendered.workers)]
    secrets = dict.fromkeys(one["name"] for each in real for one in each.get("imagePullSecrets", []))
    spec: Object = {
        **({"imagePullSecrets": [{"name": name} for name in secrets]} if secrets else {}),
        **{key: model[key] for key in ("nodeSelector", "tolerations") if key in model},
        "affinity": {"nodeAffinity": model.get("affinity", {}).get("nodeAffinity")},
        "automountServiceAccountToken": False,
        # So that no name in a copy of the live state leads to a real host.
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"], "options": [{"name": "attempts", "value": "1"}]},
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": name, **made} for name, made in containers.items()],
        "volumes": list(volumes.values()),
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(cluster, namespace, f"-{digest(spec)[:8]}"),
        "spec": spec,
    }
    # Kubernetes gives a pod its account's only if it has none of its own.
    accounts = {
        each.get("serviceAccountName") or "default" for each in real if not each.get("imagePullSecrets")
    }
    return Scratch(pod, workers, sorted(unseen), sorted(accounts))


def isolation(cluster: str, namespace: str) -> Object:
    """Allows nothing in or out. Preflight does not rely on it, since not every network enforces policies."""
    selector = {"matchLabels": labels.of_component(cluster, COMPONENT)}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": _metadata(cluster, namespace, ""),
        "spec": {"podSelector": selector, "policyTypes": ["Ingress", "Egress"]},
    }


def _metadata(cluster: str, namespace: str, suffix: str) -> Object:
    return {
        "name": f"{cluster}-{COMPONENT}{suffix}",
        "namespace": namespace,
        "labels": labels.of_component(cluster, COMPONENT),
    }
