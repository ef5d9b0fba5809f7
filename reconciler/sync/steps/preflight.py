"""Boot the files in a scratch pod of the candidate's images, which is kept warm."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from reconciler.cluster.site import Site
from reconciler.findings import Finding, Refusal, errors_in
from reconciler.kube.ref import Object
from reconciler.preflight import boot
from reconciler.preflight.image import slurm_version
from reconciler.preflight.pod import ACCOUNTING, CONTROLLER, Scratch, scratch_for
from reconciler.preflight.scripts import missing_scripts
from reconciler.render.rendered import Rendered
from reconciler.slurm.programs import scripts_in
from reconciler.state.release import Release
from reconciler.sync.context import Attempt, Context
from reconciler.sync.scratch_pods import Unusable, discard_scratch_pods, running_scratch_pod, warm_scratch_pod
from reconciler.targets.base import Target


def start_preflight(attempt: Attempt) -> None:
    """The boot takes longest and writes nothing, so in a warm pod it runs beside the steps before its own."""
    context, release = attempt.context, attempt.release
    is_due = context.record.active and _is_wanted(attempt) and not (_booted(attempt) or _refused(attempt))
    if is_due and _this_try(attempt) not in context.memory.booting:
        pool = ThreadPoolExecutor(1, "preflight")
        context.memory.booting = {_this_try(attempt): pool.submit(_boot_if_warm, context.site, release)}
        pool.shutdown(wait=False)


def preflight(attempt: Attempt) -> None:
    """Leaves the release with what Slurm made of it."""
    context, release = attempt.context, attempt.release
    record, memory = context.record, context.memory
    begun = memory.booting.pop(_this_try(attempt), None)
    if known := _booted(attempt):
        attempt.release = replace(known, revision=release.revision)
        return
    if not _is_wanted(attempt) or _has_nowhere_to_run(context):
        return
    if refused := _refused(attempt):
        raise Refusal(*refused)
    # Only by its record is a cluster found again, and its scratch pod removed.
    context.save()
    try:
        booted = begun.result() if begun else None
        attempt.release = memory.booted = boot_in_scratch_pod(context.site, attempt.target, release, booted)
    except Unusable:
        raise
    except Refusal as refusal:
        memory.refused = _this_try(attempt), refusal.findings
        if active := context.release(record.active):
            discard_scratch_pods(context.site, but_for=active.rendered)
        raise


def _is_wanted(attempt: Attempt) -> bool:
    return attempt.context.options.preflight and attempt.rendered.controller_image is not None


def _booted(attempt: Attempt) -> Release | None:
    context, digest = attempt.context, attempt.release.digest
    is_stored = digest in (context.record.pending, context.record.good)
    known = context.release(digest) if is_stored else context.memory.booted
    return known if known and known.digest == digest else None


def _this_try(attempt: Attempt) -> str:
    return f"{attempt.context.revision} {attempt.release.digest}"


def _refused(attempt: Attempt) -> list[Finding]:
    refused = attempt.context.memory.refused
    return refused[1] if refused and refused[0] == _this_try(attempt) else []


def _has_nowhere_to_run(context: Context) -> bool:
    """A first apply to a Kubernetes with no nodes can harm nothing, and may be what brings nodes."""
    if context.record.active is not None:
        return False
    return not context.site.kube.request("GET", "/api/v1/nodes", query=[("limit", "1")])["items"]


def boot_in_scratch_pod(
    site: Site, target: Target, release: Release, booted: Release | None = None
) -> Release:
    """`booted` is the release after its boot, if that has been done already."""
    scratch = scratch_for(site.name, site.namespace, release.rendered)
    booted = booted or _boot(site, release, scratch, running_scratch_pod(site, scratch))
    findings = [*booted.warnings, *_scripts_on_volumes(target, release.rendered, scratch.unseen)]
    if errors_in(findings):
        raise Refusal(*findings)
    return replace(booted, warnings=findings)


def _boot_if_warm(site: Site, release: Release) -> Release | None:
    scratch = scratch_for(site.name, site.namespace, release.rendered)
    pod = warm_scratch_pod(site, scratch)
    return _boot(site, release, scratch, pod) if pod else None


def _boot(site: Site, release: Release, scratch: Scratch, pod: Object) -> Release:
    """Its `warnings` may hold errors."""
    rendered = release.rendered
    workers = [
        boot.Worker(
            site.shell(pod, name), {each.name: (each.conf, each.origin or site.origin) for each in sets}
        )
        for name, sets in scratch.workers.items()
    ]
    verdict = boot.preflight(
        rendered.files,
        controller=site.shell(pod, CONTROLLER),
        workers=workers,
        fallback=site.origin,
        unseen=scratch.unseen,
    )
    versions = {} if errors_in(verdict.findings) else _versions(site, pod, scratch, rendered)
    return replace(
        release,
        shown=verdict.shown,
        partitions=verdict.partitions,
        warnings=verdict.findings,
        versions=versions,
    )


def _versions(site: Site, pod: Object, scratch: Scratch, rendered: Rendered) -> dict[str, str]:
    names = {each["image"]: each["name"] for each in scratch.pod["spec"]["containers"]}
    del names[rendered.controller_image]
    found = {
        image: slurm_version(site.shell(pod, name), "slurmdbd" if name == ACCOUNTING else "slurmd")
        for image, name in names.items()
    }
    return {image: version for image, version in found.items() if version}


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
            gone = _volumes_replaced(pod, rendered)
            mounts = [each for each in container.get("volumeMounts", []) if each["name"] not in gone]
            mounted = tuple(f"{each['mountPath'].rstrip('/')}/" for each in mounts)
            here = [each for each in wanted if each.path.startswith(mounted)]
            found += missing_scripts(here, target.site.shell(pod, component), target.site.origin)
    return found


def _volumes_replaced(pod: Object, rendered: Rendered) -> set[str]:
    """Those of its volumes whose names the new pods give only to others. What they hold says nothing."""
    specs = filter(None, [rendered.controller_pod, *(each.pod for each in rendered.workers)])
    wanted = [volume for spec in specs for volume in spec.get("volumes", [])]
    return {
        live["name"]
        for live in pod["spec"].get("volumes", [])
        if (alike := [each for each in wanted if each["name"] == live["name"]])
        and not any(_is_within(each, live) for each in alike)
    }


def _is_within(wanted: object, live: object) -> bool:
    """Kubernetes adds its defaults."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_is_within(value, live.get(key)) for key, value in wanted.items() if value)
    return wanted == live


def _kind_of(pod: Object) -> str:
    return str(pod["metadata"].get("generateName", ""))
