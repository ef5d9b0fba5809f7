"""A job of srun's or salloc's ends with that command, and so with its login pod."""

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.workloads import bundle, layout


def holds_jobs(site: Site, pod: Object) -> bool:
    if not (pods.is_running(pod, layout.LOGIN) and pods.is_ready(pod)):
        return False
    script = f"{bundle.script('files.sh')}\n! pids_of srun && ! pids_of salloc"
    return run_once(site.kube, pod, layout.LOGIN, script).code != 0


def await_sessions(pod: Object) -> Waiting:
    return Waiting(f"the srun and salloc commands on {pod['metadata']['name']} to end", for_jobs=True)
