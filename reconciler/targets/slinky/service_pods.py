"""The pods of an Accounting, a RestApi or a LoginSet, which the operator replaces by itself."""

import re
import time
from datetime import datetime

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.components.live import CONVERSION_SECONDS
from reconciler.findings import Finding, Origin, error, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.targets.operated import discovery
from reconciler.targets.operated.slurmctld import log_of
from reconciler.targets.slinky.resources import COMPONENTS, image_of, last_applied

# A change may turn out to make no difference to the pods.
_REACTION_SECONDS = 30


def pods_of(site: Site, resource: Object) -> list[Object]:
    component, name = COMPONENTS[resource["kind"]], resource["metadata"]["name"]
    return discovery.pods_of(site.kube, site.namespace, component, [name])


def awaited(site: Site, rendered: Rendered, wanted: Object, *, is_replaced: bool = False) -> list[Waiting]:
    """For a resource that the revision adds or changes. Raises `Failure` if its new pods can't start."""
    component, image = COMPONENTS[wanted["kind"]], image_of(wanted)
    found = tend(site, wanted)
    # These resources do not say which of their generations the operator has seen.
    written = last_applied(site.kube.get(Ref.of(wanted)) or wanted) if is_replaced else ""
    older = [pod for pod in found if pod["metadata"]["creationTimestamp"] < written]
    if (
        older
        and older == found
        and time.time() - datetime.fromisoformat(written).timestamp() > _REACTION_SECONDS
    ):
        older = []
    fitting = (pod for pod in found if discovery.container_of(pod["spec"], component).get("image") == image)
    new = [pod for pod in fitting if pod not in older]
    for pod in new:
        if pods.breakdown(pod):
            raise Failure(error("pod-not-running", *_words(site, rendered, wanted, pod)))
    # A machine for a login pod may take days to come.
    if component == "login" and any(map(pods.unschedulable, new)):
        return []
    if starting := [pod for pod in new if not pods.is_ready(pod)]:
        return [_await_start(site, starting[0], component)]
    if older:
        return [Waiting(f"the operator to replace the pods of {Ref.of(wanted)}")]
    is_expected = image and wanted["spec"].get("replicas", 1)
    return [Waiting(f"the operator to start {component}")] if is_expected and not new else []


def _await_start(site: Site, pod: Object, component: str) -> Waiting:
    """slurmdbd tries its database for ever. One that says nothing is converting it, and must be left to."""
    if component != "slurmdbd" or not pods.is_running(pod, component):
        return Waiting(site.causes.of_pod(pod))
    if said := re.findall("mysql_real_connect failed: (.*)", log_of(site, pod, component, 20)):
        return Waiting(f"slurmdbd to reach its database ({said[-1][:200]})")
    return Waiting(site.causes.of_pod(pod), at_least=CONVERSION_SECONDS)


def unwell(site: Site, rendered: Rendered, wanted: Object) -> list[Finding]:
    stuck = [pod for pod in _staying(site, wanted) if pods.breakdown(pod) or pods.unschedulable(pod)]
    return [warning("pod-not-running", *_words(site, rendered, wanted, pod)) for pod in stuck[:1]]


def _words(site: Site, rendered: Rendered, wanted: Object, pod: Object) -> tuple[Origin, str, str]:
    at = rendered.origins.get((wanted["kind"], wanted["metadata"]["name"]), site.origin)
    fix = f"See `kubectl -n {site.namespace} describe pod {pod['metadata']['name']}`."
    return at, f"{Ref.of(wanted)} can't run its {pods.describe_wait(pod)}.", fix


def _staying(site: Site, wanted: Object) -> list[Object]:
    return [pod for pod in pods_of(site, wanted) if not pods.is_leaving(pod)]


def tend(site: Site, wanted: Object) -> list[Object]:
    """Deletes each pod that is in the way of its mended successor. Returns the others."""
    return [pod for pod in _staying(site, wanted) if not _was_stuck(site, pod)]


def _was_stuck(site: Site, pod: Object) -> bool:
    """If so, it has now been deleted."""
    owners = [] if pods.is_ready(pod) else pod["metadata"].get("ownerReferences", [])
    refs = [
        Ref("apps/v1", "StatefulSet", site.namespace, each["name"])
        for each in owners
        if each["kind"] == "StatefulSet"
    ]
    return any(replace_if_stuck(site, pod, workload) for workload in map(site.kube.get, refs) if workload)


def replace_if_stuck(site: Site, pod: Object, workload: Object) -> bool:
    """A StatefulSet may wait for ever for a broken pod to be ready before it makes the mended one."""
    revision = workload.get("status", {}).get("updateRevision")
    is_stuck = pods.breakdown(pod) or pods.failed_pull(pod) or pods.unschedulable(pod)
    if not is_stuck or pod["metadata"]["labels"].get("controller-revision-hash") == revision:
        return False
    site.kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])
    return True
