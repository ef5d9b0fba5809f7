"""A target whose slurmctld is run by Slinky's operator, with a polling sidecar or by restarting its pod."""

import hashlib
import time
from abc import abstractmethod
from functools import cached_property

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, error
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.slurm.errors import explain
from reconciler.targets.base import Target
from reconciler.targets.operated import discovery
from reconciler.targets.operated.discovery import Projection
from reconciler.targets.operated.slinky_api import EXTRA_HEADING
from reconciler.targets.operated.slurmctld import NUDGED, Slurmctld, recent_logs

# The operator puts this on a pod that it restarts at each change of slurm.conf.
CONFIG_HASH = "slinky.slurm.net/slurm-config-hash"
_START_SECONDS = 300
# A write may turn out to make no difference to the pod.
_REACTION_SECONDS = 4


class Operated(Target):
    # The generation of slurmctld's StatefulSet that is about to be replaced, and until when that is awaited.
    _outgoing: tuple[int, float] | None = None
    _nudged = 0.0

    @abstractmethod
    def resource(self) -> Object | None:
        """The Controller, freshly read."""

    def workload(self) -> Object | None:
        resource = self.resource()
        return resource and discovery.workload_of(self.site.kube, resource)

    def _pod(self) -> Object | None:
        workload = self.workload()
        return workload and discovery.pod_of(self.site.kube, workload)

    @cached_property
    def _slurmctld(self) -> Slurmctld | None:
        pod = self._pod()
        return Slurmctld(self.site, pod) if pod and pods.is_running(pod, "slurmctld") else None

    def controller(self) -> Controller | None:
        return self._slurmctld.controller if self._slurmctld else None

    def as_root(self) -> Controller | None:
        worker = next(filter(pods.is_ready, self.running("slurmd")), None)
        return Controller(self.site.shell(worker, "slurmd")) if worker else None

    def pods(self, component: str) -> list[Object]:
        site, resource = self.site, self.resource()
        names = discovery.owners_of(site.kube, resource, component) if resource else []
        return discovery.pods_of(site.kube, site.namespace, component, names)

    def expect_restart(self) -> None:
        """Before a write that changes slurmctld's pod, of which there may be no other sign."""
        workload = self.workload()
        self._outgoing = (
            (workload["metadata"]["generation"], time.monotonic() + _REACTION_SECONDS) if workload else None
        )

    def is_rendered(self, resource: Object, projection: Projection) -> bool:
        """Whatever else the target knows the operator to make of its resources."""
        return True

    def nudge(self, projection: Projection) -> None:
        if time.time() - self._nudged > 1:
            self._nudged = time.time()
            ref = Ref("v1", "ConfigMap", self.site.namespace, projection.operators or "")
            self.site.kube.patch(ref, {"metadata": {"annotations": {NUDGED: f"{self._nudged:.3f}"}}})

    def start(self, rendered: Rendered) -> bool:
        site, what = self.site, "the operator to render slurm.conf"
        found = site.poll(self._rendered_by_operator, 5, what)
        if found is None:
            raise Waiting(what)
        workload, projection = found
        pod = discovery.pod_of(site.kube, workload)
        if pod is None or pods.is_leaving(pod):
            raise Waiting("the controller's pod")
        if _is_outdated(pod, workload, projection):
            self.let_restart(pod, workload)
            raise Waiting("the operator to restart slurmctld")
        if not pods.is_running(pod, "slurmctld"):
            raise self._why_not_running(pod, rendered)
        self._slurmctld = Slurmctld(site, pod)
        return self._slurmctld.has_loaded(projection.files, rendered.files)

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        return self._slurmctld.activate(reconfigure) if self._slurmctld else []

    def let_restart(self, pod: Object, workload: Object) -> None:
        """Called while the operator is replacing this pod."""

    def _rendered_by_operator(self) -> tuple[Object, Projection] | None:
        """A Controller's status says nothing, so its ConfigMap is the only sign that it has been seen."""
        resource = self.resource()
        workload = resource and discovery.workload_of(self.site.kube, resource)
        if not resource or not workload:
            return None
        generation, until = self._outgoing or (None, 0)
        if workload["metadata"]["generation"] == generation and time.monotonic() < until:
            return None
        pod_spec = workload["spec"]["template"]["spec"]
        projection = discovery.projection_of(self.site.kube, self.site.namespace, pod_spec)
        extra = projection.files.get("slurm.conf", "").partition(f"{EXTRA_HEADING}\n")[2]
        extra = extra.partition("#\n### MERGED CONFIG ###")[0]
        is_current = extra.strip() == resource["spec"].get("extraConf", "").strip()
        image = resource["spec"].get("slurmctld", {}).get("image")
        has_image = image in (None, discovery.container_of(pod_spec, "slurmctld")["image"])
        is_done = projection.generated and is_current and has_image and self.is_rendered(resource, projection)
        return (workload, projection) if is_done else None

    def _why_not_running(self, pod: Object, rendered: Rendered) -> Exception:
        site, name = self.site, pod["metadata"]["name"]
        # The first crash is enough: no job starts while Kubernetes tries again.
        has_crashed = "terminated" in pods.container_status(pod, "slurmctld").get("state", {})
        if (has_crashed or pods.breakdown(pod)) and "fatal:" in (log := recent_logs(site, pod, 600)):
            return Failure(explain(log, rendered.files, site.origin))
        if not pods.breakdown(pod) and pods.age(pod) < _START_SECONDS:
            return Waiting(site.causes.of_pod(pod))
        message = f"slurmctld can't start: {site.causes.of_pod(pod)}."
        fix = f"See `kubectl -n {site.namespace} describe pod {name}`."
        return Failure(error("controller-down", site.origin, message, fix))


def _is_outdated(pod: Object, workload: Object, projection: Projection) -> bool:
    status = workload.get("status", {})
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return True
    if pod["metadata"]["labels"].get("controller-revision-hash") != status.get("updateRevision"):
        return True
    data = "".join(text for _, text in sorted(projection.generated.items()))
    return pods.annotation(pod, CONFIG_HASH) not in ("", hashlib.sha256(data.encode()).hexdigest())
