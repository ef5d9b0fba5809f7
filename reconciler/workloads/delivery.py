"""Delivering files/ to running workers. Each pod is annotated with what it has, so most passes visit none."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.render.people import OURS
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
    outdated: Collection[str] = (),
) -> None:
    """With `keep_old`, no file is removed: until the reconfigure, the config may still name an old script.

    The workers that are `outdated` keep the files that fit their pods.
    One sick pod must not stop every change, so this fails only if most do. `lacking` then has the others.
    """
    exact = bundle.digest_of(files, pick)
    copy = 'cp -Rp "$ETC/..data/." "$tree"'

    def mark(pod: Object) -> str:
        return f"{exact}+own" if pod["metadata"]["name"] in outdated else exact

    def has_them(pod: Object) -> bool:
        has = pods.annotation(pod, _HAS)
        return (has.removesuffix("+old") if keep_old else has) in (exact, mark(pod))

    def visit(pod: Object) -> Trouble | None:
        if is_outdated := mark(pod) != exact:
            steps = [copy, *[f'rm -rf "$tree"/{OURS}'] * (not keep_old), bundle.write_old_tree(files)]
        else:
            steps = [*[copy] * keep_old, bundle.write_tree(files, pick)]
        write = "\n".join(steps)
        script = f"""{bundle.script("files.sh")}
            set -e
            [ -e "$ETC/..data" ]
            tree=$(new_tree)
            {write}
            switch_to "$tree"
            remove_old_trees
            find "$tree" -type f | wc -l"""
        try:
            result = run_once(site.kube, pod, pod["spec"]["containers"][0]["name"], script)
            if result.code:
                raise Trouble(f"Files can't be written in {pod['metadata']['name']}. {result.err[-300:]}")
        except Trouble as trouble:
            return trouble if pods.is_ready(pod) else None
        has_more = keep_old if is_outdated else int(result.out) != len(pick(files)) + 1
        annotate(site, pod, {_HAS: mark(pod) + "+old" * has_more})
        return None

    if behind := [pod for pod in running if not has_them(pod)]:
        troubles = [*filter(None, in_each(visit, behind))]
        if len(troubles) > len(running) / 2:
            raise troubles[0]
