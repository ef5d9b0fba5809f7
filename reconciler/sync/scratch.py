"""The preflight step: boot the files in a scratch pod of the candidate's images, which is kept warm."""

from dataclasses import replace

from reconciler.findings import Finding, Refusal, error, errors_in
from reconciler.kube import pods
from reconciler.kube.client import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.preflight.boot import Worker, preflight
from reconciler.preflight.pod import COMPONENT, CONTROLLER, Scratch, isolation, scratch_for
from reconciler.preflight.scripts import missing_scripts, scripts_in
from reconciler.render.rendered import Rendered
from reconciler.state.release import Release
from reconciler.sync.run import Run
from reconciler.targets.base import Site, Target, Waiting, is_refusal, refused_object


def rehearsed(run: Run, target: Target, release: Release) -> Release:
    """The release with what Slurm made of it. A release that is in memory has been through this."""
    site, rendered, memory = run.site, release.rendered, run.memory
    is_stored = release.digest in (run.record.pending, run.record.good)
    if known := run.release(release.digest) if is_stored else memory.releases.get(release.digest):
        return replace(known, revision=release.revision)
    if not run.options.preflight or rendered.controller_image is None or _has_nowhere_to_run(run):
        return release
    this_try = f"{run.revision} {release.digest}"
    if memory.refused and memory.refused[0] == this_try:
        raise Refusal(*memory.refused[1])
    # Only by its record is a cluster found again, and its scratch pod removed.
    run.save()
    try:
        release = _boot(site, target, release)
    except Refusal as refusal:
        memory.refused = this_try, refusal.findings
        if active := run.release(run.record.active):
            discard_all_but(site, active.rendered)
        raise
    memory.releases[release.digest] = release
    return release


def discard_all_but(site: Site, rendered: Rendered | None) -> None:
    wanted = rendered and rendered.controller_image and scratch_for(site, rendered).pod["metadata"]["name"]
    for pod in site.pods(COMPONENT):
        if pod["metadata"]["name"] != wanted:
            site.kube.delete(Ref.of(pod))
    if rendered is None:
        site.kube.delete(Ref.of(isolation(site)))


def _has_nowhere_to_run(run: Run) -> bool:
    """A first apply to a Kubernetes with no nodes can harm nothing, and may be what brings nodes."""
    if run.record.active is not None:
        return False
    return not run.site.kube.request("GET", "/api/v1/nodes", query=[("limit", "1")])["items"]


def _boot(site: Site, target: Target, release: Release) -> Release:
    rendered = release.rendered
    scratch = scratch_for(site, rendered)
    pod = _running(site, scratch)
    workers = [
        Worker(site.shell(pod, name), {each.name: (each.conf, each.origin or site.origin) for each in sets})
        for name, sets in scratch.workers.items()
    ]
    verdict = preflight(
        rendered.files,
        controller=site.shell(pod, CONTROLLER),
        workers=workers,
        fallback=site.origin,
        unseen=scratch.unseen,
    )
    findings = verdict.findings + _scripts_on_volumes(target, rendered, scratch.unseen)
    if errors_in(findings):
        raise Refusal(*findings)
    return replace(release, shown=verdict.shown, partitions=verdict.partitions)


def _running(site: Site, scratch: Scratch) -> Object:
    wanted, ref = scratch.pod, Ref.of(scratch.pod)
    pod = site.kube.get(ref)
    if pod is None:
        site.kube.create(isolation(site))
        try:
            pod = site.kube.create(wanted) or wanted
        except ApiError as answer:
            if 'serviceaccount "default" not found' in str(answer):
                raise Waiting("the namespace to be set up") from None
            if is_refusal(answer):
                raise Refusal(refused_object(ref, site.origin, answer)) from None
            raise
    if all(pods.is_running(pod, container["name"]) for container in wanted["spec"]["containers"]):
        return pod
    if why := pods.breakdown(pod):
        site.kube.delete(ref)
        if pod["status"]["phase"] != "Failed":
            message = f"The image can't be run: {why}"
            at = next((sets[0].origin for name, sets in scratch.workers.items() if name in why), None)
            raise Refusal(
                error("image-unusable", at or site.origin, message, "Check its name, tag and pull secret.")
            )
    raise Waiting(f"preflight's {pods.describe_wait(pod)}")


def _scripts_on_volumes(target: Target, rendered: Rendered, unseen: list[str]) -> list[Finding]:
    """The scratch pod mounts no data volume, so scripts on one are looked for where it is mounted."""
    prefixes = tuple(f"{folder.rstrip('/')}/" for folder in unseen)
    found = []
    for place, component in (("controller", "slurmctld"), ("worker", "slurmd")):
        wanted = [
            each
            for each in scripts_in(rendered.files)
            if each.runs_on == place and each.path.startswith(prefixes)
        ]
        for pod in {_kind_of(pod): pod for pod in target.running(component)}.values() if wanted else ():
            container = next(each for each in pod["spec"]["containers"] if each["name"] == component)
            mounted = tuple(
                f"{mount['mountPath'].rstrip('/')}/" for mount in container.get("volumeMounts", [])
            )
            here = [each for each in wanted if each.path.startswith(mounted)]
            found += missing_scripts(here, target.site.shell(pod, component), target.site.origin)
    return found


def _kind_of(pod: Object) -> str:
    return str(pod["metadata"].get("generateName", ""))
