"""What Slinky's custom resources have in common."""

from reconciler.render import labels
from reconciler.render.pods import PROBES, container_settings, pod_metadata, pod_settings
from reconciler.render.rendered import Object, Rendered
from reconciler.render.stock import image_of, user_set
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky.releases import jwt_field
from reconciler.workloads.layout import keys_name

# In the details of a rendering of the chart's values: its Helm release, and the Secrets that are made once.
RELEASE, SECRETS = "helmRelease", "secrets"


def of_kind(rendered: Rendered, kind: str) -> list[Object]:
    return [each for each in rendered.objects if (each["apiVersion"], each["kind"]) == (API, kind)]


def names_of(rendered: Rendered, kind: str) -> set[str]:
    return {each["metadata"]["name"] for each in rendered.objects if each["kind"] == kind}


def controller_in(rendered: Rendered) -> Object:
    return of_kind(rendered, "Controller")[-1]


def pod_of(found: Object, main: str) -> Object:
    pod = found["spec"]["template"].get("spec", {})
    return {**pod, "containers": [{**found["spec"][main], "name": main}]}


def resource(spec: ClusterSpec, kind: str, name: str, fields: Object) -> Object:
    """From 1.1 the operator copies this metadata to the pods, so it holds nothing that ever changes."""
    metadata = {"name": name, "namespace": spec.namespace, "labels": {labels.CLUSTER: spec.name}}
    return {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": fields}


def key_refs(spec: ClusterSpec) -> Object:
    jwt = spec.values.at("jwt.existingSecret").text or keys_name(spec.name)
    return {
        "slurmKeyRef": {"name": keys_name(spec.name), "key": "slurm.key"},
        jwt_field(spec.slinky): {"name": jwt, "key": "jwt.key"},
    }


def container(spec: ClusterSpec, values: Value, component: str) -> Object:
    """The operator has probes of its own, which only the user's replace."""
    settings = container_settings(spec, values)
    unwanted = [key for key in PROBES if user_set(values.get(key)).is_null]
    return {
        "image": image_of(spec, values.get("image"), component),
        **{key: value for key, value in settings.items() if key not in unwanted},
    }


def sidecar(main: Object) -> Object:
    """Each needs only a shell or scontrol, so the main container's image saves a pull."""
    return {key: main[key] for key in ("image", "imagePullPolicy") if key in main}


def template(spec: ClusterSpec, values: Value, *, compute: bool = False) -> Object:
    metadata = pod_metadata(spec, values)
    metadata["labels"][labels.CLUSTER] = spec.name
    pod = pod_settings(spec, values, compute=compute)
    return {"metadata": {key: value for key, value in metadata.items() if value}} | (
        {"spec": pod} if pod else {}
    )


def without_empty_maps(resource: Object, live: Object) -> Object:
    """Server-side apply makes null of a map that loses its last key, and the CRDs then refuse it.

    One that is empty already stays, since a pod with `affinity: {}` is not the same pod as one without.
    """

    def pruned(fields: Object, now: Object) -> Object:
        inner = {
            key: pruned(each, now.get(key) or {}) if isinstance(each, dict) else each
            for key, each in fields.items()
        }
        return {key: each for key, each in inner.items() if each != {} or now.get(key) == {}}

    fields = dict(resource["spec"])
    given = {key: fields.pop(key) for key in ("template", "service") if key in fields}
    return {**resource, "spec": fields | pruned(given, live["spec"])}
