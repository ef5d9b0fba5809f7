"""The pod in which a scratch Slurm boots: having it running, and deleting those that are outgrown."""

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting, refused_object
from reconciler.findings import Refusal, error
from reconciler.judge.sandbox import Bench, Container
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.preflight.image import inspect
from reconciler.preflight.pod import COMPONENT, CONTROLLER, Scratch, isolation, scratch_for
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.sync.context import Context

# kubelet needs over a minute for so many tries.
_PULLS = 4


class Unusable(Refusal):
    """Unlike a verdict on the files, this may change with no new commit."""


def running_scratch_pod(site: Site, scratch: Scratch) -> Object:
    wanted, ref = scratch.pod, Ref.of(scratch.pod)
    pod = site.kube.get(ref)
    if pod is None:
        site.kube.create(isolation(site.name, site.namespace))
        try:
            spec = {**wanted["spec"], "imagePullSecrets": _pull_secrets(site, scratch)}
            pod = site.kube.create({**wanted, "spec": spec}) or wanted
        except ApiError as answer:
            if answer.is_namespace_unready:
                raise Waiting("the namespace to be set up") from None
            if answer.is_refusal:
                raise Refusal(refused_object(ref, site.origin, answer)) from None
            raise
    if _is_running(pod, scratch):
        return pod
    unpulled = pods.failed_pull(pod)
    has = pod["spec"].get("imagePullSecrets", [])
    lacks_a_secret = unpulled and any(each not in has for each in _pull_secrets(site, scratch))
    if lacks_a_secret or pod.get("status", {}).get("phase") == "Failed":
        site.kube.delete(ref)
    elif why := pods.breakdown(pod) or (unpulled and site.causes.failed_pulls(pod) >= _PULLS and unpulled):
        message = f"The image can't be run: {why}"
        at = next((sets[0].origin for name, sets in scratch.workers.items() if name in why), None)
        fix = "Check its name, tag and pull secret. The commit goes on by itself if a pull succeeds."
        raise Unusable(error("image-unusable", at or site.origin, message, fix))
    raise Waiting(f"preflight's {site.causes.of_pod(pod)}")


def warm_scratch_pod(site: Site, scratch: Scratch) -> Object | None:
    """Makes none."""
    pod = site.kube.get(Ref.of(scratch.pod))
    return pod if pod and _is_running(pod, scratch) else None


def _is_running(pod: Object, scratch: Scratch) -> bool:
    return all(pods.is_running(pod, each["name"]) for each in scratch.pod["spec"]["containers"])


def _pull_secrets(site: Site, scratch: Scratch) -> list[Object]:
    found = [*scratch.pod["spec"].get("imagePullSecrets", [])]
    for name in scratch.accounts:
        try:
            account = site.kube.get(Ref("v1", "ServiceAccount", site.namespace, name)) or {}
        except ApiError as answer:
            # The roles of an earlier release don't allow it.
            if answer.status != 403:
                raise
            account = {}
        found += [each for each in account.get("imagePullSecrets", []) if each not in found]
    return found


def bench_for(context: Context, rendered: Rendered) -> Bench:
    site = context.site
    scratch = scratch_for(site.name, site.namespace, rendered)
    pod, folders = running_scratch_pod(site, scratch), conf.effective(rendered.files).value("PluginDir")

    def container(name: str, daemon: str) -> Container:
        shell = site.shell(pod, name)
        return Container(shell, inspect(shell, daemon, [*filter(None, folders.split(":"))]), scratch.unseen)

    workers = [(container(name, "slurmd"), sets) for name, sets in scratch.workers.items()]
    return Bench(container(CONTROLLER, "slurmctld"), workers)


def discard_scratch_pods(site: Site, *, but_for: Rendered | None) -> None:
    kept = (
        but_for and but_for.controller_image and Ref.of(scratch_for(site.name, site.namespace, but_for).pod)
    )
    for pod in site.pods(COMPONENT):
        if Ref.of(pod) != kept:
            site.kube.delete(Ref.of(pod))
    if but_for is None:
        site.kube.delete(Ref.of(isolation(site.name, site.namespace)))
