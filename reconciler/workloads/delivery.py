"""Delivering files/ to running workers. Each pod is annotated with what it has, so most passes visit none."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.slurm.files import SlurmFiles
from reconciler.workloads import bundle, layout

T = TypeVar("T")
_HAS = "slurmcd.io/files"
_AT_ONCE = 16


def in_each(visit: Callable[[Object], T], found: Iterable[Object]) -> list[T]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(visit, found))


def annotate(site: Site, pod: Object, annotations: dict[str, str]) -> None:
    site.kube.patch(Ref.of(pod), {"metadata": {"uid": pod["metadata"]["uid"], "annotations": annotations}})
    pod["metadata"].setdefault("annotations", {}).update(annotations)


def mark_unloaded(controller: Controller) -> None:
    """So that a reconfigure follows, also if this pass goes no further."""
    controller.ask(f"rm -f {layout.RUN}/loaded")


def lacking(files: SlurmFiles, workers: Iterable[Object]) -> set[str]:
    """The names of the pods that are not known to have these files."""
    exact = bundle.digest_of(files, bundle.for_workers)
    return {pod["metadata"]["name"] for pod in workers if not pods.annotation(pod, _HAS).startswith(exact)}


def deliver(
    site: Site,
    files: SlurmFiles,
    running: Sequence[Object],
    *,
    keep_old: bool,
    pick: bundle.Pick = bundle.for_workers,
) -> None:
    """With `keep_old`, no file is removed: until the reconfigure, the config may still name an old script.

    One sick pod must not stop every change, so this fails only if most do. `lacking` then has the others.
    """
    exact = bundle.digest_of(files, pick)
    enough = (exact, f"{exact}+old") if keep_old else (exact,)

    def visit(pod: Object) -> Trouble | None:
        script = f"""{bundle.script("files.sh")}
            set -e
            [ -e "$ETC/..data" ]
            tree=$(new_tree)
            {'cp -Rp "$ETC/..data/." "$tree"' if keep_old else ""}
            {bundle.write_tree(files, pick)}
            switch_to "$tree"
            remove_old_trees
            find "$tree" -type f | wc -l"""
        try:
            result = run_once(site.kube, pod, pod["spec"]["containers"][0]["name"], script)
            if result.code:
                raise Trouble(f"Files can't be written in {pod['metadata']['name']}. {result.err[-300:]}")
        except Trouble as trouble:
            return trouble if pods.is_ready(pod) else None
        annotate(site, pod, {_HAS: exact if int(result.out) == len(pick(files)) + 1 else f"{exact}+old"})
        return None

    if behind := [pod for pod in running if pods.annotation(pod, _HAS) not in enough]:
        troubles = [*filter(None, in_each(visit, behind))]
        if len(troubles) > len(running) / 2:
            raise troubles[0]
