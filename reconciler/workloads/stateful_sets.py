"""Replacing a StatefulSet's pods. Ours use OnDelete, since only the pass knows when that costs no job."""

from collections.abc import Iterable

from reconciler.cluster.site import Site
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.workloads import layout

# An autoscaler, a volume or an image may need this long.
START_SECONDS = 300


def template_of(stateful_set: Object) -> str:
    return pods.annotation(stateful_set["spec"]["template"], layout.TEMPLATE)


def is_outdated(pod: Object, stateful_set: Object) -> bool:
    return pods.annotation(pod, layout.TEMPLATE) != template_of(stateful_set)


def is_current(pod: Object, objects: Iterable[Object]) -> bool:
    """Whether one of these objects would make it as it is."""
    return any(each["kind"] == "StatefulSet" and not is_outdated(pod, each) for each in objects)


def replace_pod(site: Site, pod: Object, stateful_set: Object) -> None:
    """Does nothing until Kubernetes has seen the new template, since it would make the old pod again."""
    live = site.kube.get(Ref.of(stateful_set))
    if live and live.get("status", {}).get("observedGeneration") == live["metadata"]["generation"]:
        site.kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])
