"""The controller's pod: restarting it in order when its template changes, and waiting for it."""

import shlex
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Trouble, error
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.slurm.errors import explain
from reconciler.workloads import layout
from reconciler.workloads.stateful_sets import START_SECONDS, is_outdated, replace_pod

# While slurmctld is down no job is lost, but none starts.
_UNSCHEDULABLE_SECONDS = 45
_HUNG_SECONDS = 60


def current_controller(site: Site, rendered: Rendered, pod: Object | None) -> Object:
    """The running pod of this template."""
    name, wanted = layout.controller_name(site.name), _stateful_set(site, rendered)
    if pod is None or pods.is_leaving(pod):
        raise Waiting(
            site.causes.of_pod(pod) if pod else site.causes.of_absent_pod(f"{name}-0", "the controller's pod")
        )
    if is_outdated(pod, wanted):
        _allow_new_name(site, rendered, pod)
        replace_pod(site, pod, wanted)
        raise Waiting("slurmctld to restart")
    if pods.is_running(pod, layout.CONTROLLER):
        return pod
    why = pods.breakdown(pod)
    # Its container comes back on the files that it had, and only a new pod takes the ConfigMap's.
    if why and why.startswith("CrashLoopBackOff") and _predates_files(site, pod):
        replace_pod(site, pod, wanted)
        raise Waiting("slurmctld to restart")
    if why and ("error:" in why or "fatal:" in why):
        raise Failure(explain(why, rendered.files, site.origin))
    if why or pods.age(pod) > (_UNSCHEDULABLE_SECONDS if pods.unschedulable(pod) else START_SECONDS):
        at = rendered.origins.get(("StatefulSet", name), site.origin)
        fix = f"See `kubectl -n {site.namespace} describe pod {pod['metadata']['name']}`."
        raise Failure(error("controller-down", at, f"slurmctld can't start: {site.causes.of_pod(pod)}.", fix))
    raise Waiting(site.causes.of_pod(pod))


def replace_if_hung(site: Site, rendered: Rendered, pod: Object) -> None:
    """For a slurmctld that has never finished loading a change, once the files from before it are back."""
    if pods.unready_seconds(pod) > _HUNG_SECONDS and _predates_files(site, pod):
        replace_pod(site, pod, _stateful_set(site, rendered))
        raise Waiting("slurmctld to restart")


def _stateful_set(site: Site, rendered: Rendered) -> Object:
    ours = ("StatefulSet", layout.controller_name(site.name))
    return next(each for each in rendered.objects if Ref.of(each)[1::2] == ours)


def _predates_files(site: Site, pod: Object) -> bool:
    files = site.kube.get(Ref("v1", "ConfigMap", site.namespace, f"{site.name}-config"))
    written = [each.get("time", "") for each in files["metadata"].get("managedFields", [])] if files else []
    return any(each >= pod["metadata"]["creationTimestamp"] for each in written)


def _allow_new_name(site: Site, rendered: Rendered, pod: Object) -> None:
    """Slurm refuses state that was saved under another name. The guard has let this change through."""
    view = conf.effective(rendered.files)
    path = shlex.quote(f"{view.value('StateSaveLocation')}/clustername")
    name = shlex.quote(view.value("ClusterName").lower())
    if pods.is_running(pod, layout.CONTROLLER):
        with suppress(Trouble):
            site.shell(pod, layout.CONTROLLER).run(f'[ "$(cut -d"|" -f1 {path})" = {name} ] || rm -f {path}')
