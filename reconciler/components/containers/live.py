"""Asks each worker once whether it can start containers. Its pod keeps the answer."""

from contextlib import suppress

from reconciler.components.containers.oci import Oci
from reconciler.components.containers.pyxis import Pyxis
from reconciler.components.feature import script_of
from reconciler.components.tending import Visit
from reconciler.digest import digest
from reconciler.findings import Finding, Origin, Trouble, first_few, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.workers import stragglers
from reconciler.workloads import layout
from reconciler.workloads.delivery import annotate, in_each, lacking


def tend(visit: Visit) -> list[Finding]:
    found, details = [], visit.rendered.details
    if Pyxis.name in details:
        at = Origin(**details[Pyxis.name]["at"])
        fix = "Use an image with enroot and a Pyxis built for its Slurm, such as Slinky's slurmd-pyxis."
        for fault in _faults(
            visit, Pyxis.name, script_of(__package__, "try_pyxis.sh").text, "plugstack.conf"
        ):
            found.append(warning("pyxis-missing", at, f"--container-image can't work on {fault}.", fix))
    if Oci.name in details:
        at = Origin(**details[Oci.name]["at"])
        fix = "It needs crun, and seccomp and AppArmor profiles that allow user namespaces and mounts."
        for fault in _faults(visit, Oci.name, script_of(__package__, "try_crun.sh").text, "oci.conf"):
            found.append(
                warning("container-runtime-unusable", at, f"--container can't work on {fault}.", fix)
            )
    return found


def _faults(visit: Visit, feature: str, trial: str, file: str) -> list[str]:
    """What `trial` prints, after the workers on which it does. It is run again when `file` changes."""
    site, files = visit.site, visit.rendered.files
    key, asked = f"slurmcd.io/{feature}", digest([trial, files[file].text])
    behind = lacking(files, [each.pod for each in visit.pool.workers])
    workers = [
        each
        for each in visit.pool.workers
        if each.is_registered and each.pod["metadata"]["name"] not in behind
        if not stragglers.is_behind(each.pod)
    ]

    def prefix(pod: Object) -> str:
        return f"{asked}/{pods.container_status(pod, layout.WORKER).get('restartCount', 0)} "

    def visit_pod(pod: Object) -> None:
        # One that can't be reached is asked at the next pass.
        with suppress(Trouble):
            said = run_once(site.kube, pod, layout.WORKER, trial).out
            annotate(site, pod, {key: prefix(pod) + " ".join(said.split())[:200]})

    in_each(visit_pod, [w.pod for w in workers if not pods.annotation(w.pod, key).startswith(prefix(w.pod))])
    by_cause: dict[str, list[str]] = {}
    for each in workers:
        if cause := pods.annotation(each.pod, key).partition(" ")[2]:
            by_cause.setdefault(cause, []).append(each.name)
    return [f"{first_few(names, 3)}: {cause}" for cause, names in sorted(by_cause.items())[:5]]
