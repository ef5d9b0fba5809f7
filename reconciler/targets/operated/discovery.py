"""From a Slinky Controller to its pods and files, by owner and selector. No name is derived."""

from dataclasses import dataclass

from reconciler.findings import Origin, Refusal, error
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.slurm.conf import CONF_DIR
from reconciler.targets.operated.slinky_api import API


def find_controller(kube: Kube, namespace: str, name: str | None, at: Origin) -> Object:
    """The Controller of this name, or else the namespace's only one."""
    try:
        found = {each["metadata"]["name"]: each for each in kube.list(API, "Controller", namespace)}
    except ApiError as answer:
        if not answer.is_missing:
            raise
        raise not_installed(at) from None
    if name in found or (name is None and len(found) == 1):
        return found[name or next(iter(found))]
    has = f"Namespace {namespace} has " + (
        f"the Controllers {', '.join(found)}" if found else "no Controller"
    )
    if name is None and found:
        raise Refusal(error("controller-ambiguous", at, f"{has}.", "Set `controller` in cluster.yaml."))
    fix = "Correct `controller`, `namespace` or `context` in cluster.yaml."
    raise Refusal(error("controller-not-found", at, f"{has}, and not {name}." if found else f"{has}.", fix))


def not_installed(at: Origin) -> Refusal:
    message = f"This Kubernetes does not serve {API}, so Slinky 1.0 or later is not installed."
    return Refusal(error("operator-not-installed", at, message, "Install it, or correct `context`."))


def workload_of(kube: Kube, controller: Object) -> Object | None:
    """The StatefulSet that runs slurmctld, once the operator has made it."""
    metadata = controller["metadata"]
    for found in kube.list("apps/v1", "StatefulSet", metadata["namespace"]):
        owners = [owner["uid"] for owner in found["metadata"].get("ownerReferences", [])]
        if metadata["uid"] in owners and container_of(found["spec"]["template"]["spec"], "slurmctld"):
            return found
    return None


def pod_of(kube: Kube, workload: Object) -> Object | None:
    selector = labels.selector(workload["spec"]["selector"]["matchLabels"])
    return next(iter(kube.list("v1", "Pod", workload["metadata"]["namespace"], labels=selector)), None)


def node_sets_of(kube: Kube, controller: Object) -> list[Object]:
    metadata = controller["metadata"]
    found = kube.list(API, "NodeSet", metadata["namespace"])
    return _referring_to(metadata["name"], found)


def owners_of(kube: Kube, controller: Object, component: str) -> list[str]:
    """The names of the resources that have such pods."""
    metadata, kinds = (
        controller["metadata"],
        {"slurmd": "NodeSet", "login": "LoginSet", "slurmrestd": "RestApi"},
    )
    if component not in kinds:
        return [metadata["name"]]
    found = _referring_to(metadata["name"], kube.list(API, kinds[component], metadata["namespace"]))
    return [each["metadata"]["name"] for each in found]


def _referring_to(controller: str, found: list[Object]) -> list[Object]:
    return [each for each in found if each["spec"]["controllerRef"]["name"] == controller]


def pods_of(kube: Kube, namespace: str, component: str, owners: list[str]) -> list[Object]:
    """The pods of the custom resources with these names."""
    selector = f"{labels.NAME}={component},{labels.INSTANCE} in ({','.join(owners)})"
    return kube.list("v1", "Pod", namespace, labels=selector) if owners else []


def container_of(pod_spec: Object, name: str) -> Object:
    """Slinky's sidecars are among the init containers."""
    every = [*pod_spec.get("containers", []), *pod_spec.get("initContainers", [])]
    return next((each for each in every if each["name"] == name), {})


@dataclass(frozen=True)
class Projection:
    """What kubelet is going to put into /etc/slurm, but for Secrets."""

    files: dict[str, str]
    # The data of each ConfigMap, by name.
    config_maps: dict[str, dict[str, str]]

    @property
    def operators(self) -> str | None:
        """The name of the one that holds slurm.conf."""
        return next((name for name, data in self.config_maps.items() if "slurm.conf" in data), None)

    @property
    def generated(self) -> dict[str, str]:
        return self.config_maps.get(self.operators or "", {})


def projection_of(kube: Kube, namespace: str, pod_spec: Object) -> Projection:
    mounts = container_of(pod_spec, "slurmctld").get("volumeMounts", [])
    names = [each["name"] for each in mounts if each["mountPath"].rstrip("/") == CONF_DIR]
    volume: Object = next((each for each in pod_spec.get("volumes", []) if each["name"] in names), {})
    files: dict[str, str] = {}
    config_maps: dict[str, dict[str, str]] = {}
    for source in volume.get("projected", {}).get("sources", [volume]):
        if wanted := source.get("configMap"):
            data = (kube.get(Ref("v1", "ConfigMap", namespace, wanted["name"])) or {}).get("data", {})
            paths = {item["key"]: item["path"] for item in wanted.get("items", [])} or {k: k for k in data}
            files |= {path: data[key] for key, path in paths.items() if key in data}
            config_maps[wanted["name"]] = data
    return Projection(files, config_maps)
