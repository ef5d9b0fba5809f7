"""Whether a backup may be put into a cluster. All of it is decided before anything is changed."""

import base64
import hashlib
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from reconciler.backup import scripts
from reconciler.backup.archive import Keys, Manifest, Part
from reconciler.backup.subject import Subject
from reconciler.findings import Trouble
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.slurm.queue import name_jobs
from reconciler.slurm.versions import can_follow
from reconciler.targets.native.assets import users_of
from reconciler.workloads import layout
from reconciler.workloads.objects import main_container


def require_match(manifest: Manifest, name: str, cluster: str, slurm: dict[Part, str]) -> None:
    """`slurm` has the release that would read each part, if that is known."""
    if manifest.name != name:
        raise Trouble(f"This is a backup of {manifest.name}, not of {name}.")
    fix = f"Push the cluster's spec as it was at {manifest.revision[:12]} first."
    if manifest.cluster != cluster:
        raise Trouble(
            f"The backup has the ClusterName {manifest.cluster}, and {name} now has {cluster}.", fix
        )
    for part, now in slurm.items():
        was = manifest.parts[part].slurm
        if not can_follow(now, was):
            raise Trouble(f"Slurm {was} wrote the backup's {part}, which {now} can't read.", fix)


def costs(subject: Subject, parts: Collection[Part], lost: Collection[Part]) -> Iterator[str]:
    """What the cluster holds now that those parts would take away. New keys stop every pod."""

    def jobs(which: Callable[[bool], bool]) -> str:
        found = [job for job in subject.controller().jobs() if not (job.ended or job.is_probe)]
        some = [job for job in found if which(job.is_queued)]
        return name_jobs(some) if some else ""

    def history() -> str:
        found = subject.ask(layout.DATABASE, scripts.ANY_JOB_RECORD)
        return "the records of jobs that its database has" if found else ""

    looks: dict[Part, tuple[str, Callable[[], str]]] = {
        Part.STATE: ("its queue", lambda: jobs(lambda is_queued: True)),
        Part.KEYS: ("the jobs that run with its present keys", lambda: jobs(lambda is_queued: not is_queued)),
        Part.DATABASE: ("its accounting history", history),
    }
    for part in parts:
        what, look = looks[part]
        try:
            yield from filter(None, [look()])
        except Trouble as why:
            # A pod can't start without its volume, and what that held is gone already.
            if part is Part.KEYS or part not in lost:
                yield f"{what}, which can't be seen ({str(why).rstrip('.')})"


def are_keys_other(subject: Subject, keys: Keys) -> bool:
    """Than those that the pods run with. A pod keeps its copy of a Secret that has been deleted."""
    site = subject.site
    for name, data in keys.items():
        if found := site.kube.get(Ref("v1", "Secret", site.namespace, name)):
            if found.get("data") != data:
                return True
            continue
        answers = (_has_keys(subject, pod, name, data) for pod in users_of(site, name))
        first = next((each for each in answers if each is not None), None)
        if first is False:
            return True
        if first is None and users_of(site, name):
            raise Trouble(
                f"No pod that runs with the lost Secret {name} answers.", "Try again, or delete them."
            )
    return False


def _has_keys(subject: Subject, pod: Object, name: str, data: dict[str, str]) -> bool | None:
    """None if it can't be seen."""
    container, volumes = main_container(pod["spec"]), {each["name"]: each for each in pod["spec"]["volumes"]}
    wanted: dict[str, str] = {}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        for secret in (
            each.get("secret", {}) for each in [volume, *volume.get("projected", {}).get("sources", [])]
        ):
            if name in (secret.get("secretName"), secret.get("name")):
                paths = {each["key"]: each["path"] for each in secret.get("items", [])} or {
                    key: key for key in data
                }
                wanted |= {f"{mount['mountPath']}/{path}": data.get(key, "") for key, path in paths.items()}
    with suppress(Trouble):
        found = run_once(subject.site.kube, pod, container["name"], shlex.join(["sha256sum", *wanted]))
        if wanted and not found.code:
            sums = [hashlib.sha256(base64.b64decode(each)).hexdigest() for each in wanted.values()]
            return found.out.split()[::2] == sums
    return None
