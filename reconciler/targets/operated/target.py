"""A target whose slurmctld is run by Slinky's operator, with a polling sidecar or by restarting its pod."""

import hashlib
from abc import abstractmethod
from functools import cached_property

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, error
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.slurm.errors import explain
from reconciler.targets.base import Target
from reconciler.targets.operated import discovery
from reconciler.targets.operated.discovery import Projection
from reconciler.targets.operated.slinky_api import EXTRA_HEADING
from reconciler.targets.operated.slurmctld import Slurmctld, recent_logs

# The operator puts this on a pod that it restarts at each change of slurm.conf.
CONFIG_HASH = "slinky.slurm.net/slurm-config-hash"
_START_SECONDS = 300


class Operated(Target):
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

    def running(self, component: str) -> list[Object]:
        site, resource = self.site, self.resource()
        if resource is None:
            return []
        owners = discovery.node_sets_of(site.kube, resource) if component == "slurmd" else [resource]
        names = [each["metadata"]["name"] for each in owners]
        found = discovery.pods_of(site.kube, site.namespace, component, names)
        return [pod for pod in found if pods.is_running(pod, component)]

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
        pod_spec = workload["spec"]["template"]["spec"]
        projection = discovery.projection_of(self.site.kube, self.site.namespace, pod_spec)
        extra = projection.files.get("slurm.conf", "").partition(f"{EXTRA_HEADING}\n")[2]
        extra = extra.partition("#\n### MERGED CONFIG ###")[0]
        is_current = extra.strip() == resource["spec"].get("extraConf", "").strip()
        image = resource["spec"].get("slurmctld", {}).get("image")
        has_image = image in (None, discovery.container_of(pod_spec, "slurmctld")["image"])
        return (workload, projection) if projection.generated and is_current and has_image else None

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
