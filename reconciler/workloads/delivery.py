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

S = TypeVar("S")
T = TypeVar("T")
_HAS = "slurmcd.io/files"
_AT_ONCE = 16


def in_each(visit: Callable[[S], T], found: Iterable[S]) -> list[T]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(visit, found))


def annotate(site: Site, pod: Object, annotations: dict[str, str]) -> None:
    site.kube.patch(Ref.of(pod), {"metadata": {"uid": pod["metadata"]["uid"], "annotations": annotations}})
    pod["metadata"].setdefault("annotations", {}).update(annotations)


def mark_unloaded(controller: Controller) -> None:
    """So that a reconfigure follows, also if this pass goes no further."""
    controller.ask(f"rm -f {layout.RUN}/loaded")


def lacking(files: SlurmFiles, workers: Iterable[Object], outdated: Collection[str] = ()) -> set[str]:
    """The names of the pods that are not known to have these files, or those of them that fit."""
    marks = _Marks(files, bundle.for_workers, outdated)
    return {pod["metadata"]["name"] for pod in workers if not marks.is_met(pod, may_have_more=True)}


class _Marks:
    def __init__(self, files: SlurmFiles, pick: bundle.Pick, outdated: Collection[str]) -> None:
        self.exact, self._outdated = bundle.digest_of(files, pick), outdated
        # slurm.conf decides which scripts need a stand-in, and the other digest leaves it out.
        self._own = f"{self.exact}+own{bundle.digest_of(files, bundle.for_old_workers)}" if outdated else ""

    def of(self, pod: Object) -> str:
        return self._own if pod["metadata"]["name"] in self._outdated else self.exact

    def is_met(self, pod: Object, *, may_have_more: bool) -> bool:
        has = pods.annotation(pod, _HAS)
        return (has.removesuffix("+old") if may_have_more else has) in (self.exact, self.of(pod))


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
    marks, copy = _Marks(files, pick, outdated), 'cp -Rp "$ETC/..data/." "$tree"'

    def visit(pod: Object) -> Trouble | None:
        if is_outdated := pod["metadata"]["name"] in outdated:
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
        annotate(site, pod, {_HAS: marks.of(pod) + "+old" * has_more})
        return None

    if behind := [pod for pod in running if not marks.is_met(pod, may_have_more=keep_old)]:
        troubles = [*filter(None, in_each(visit, behind))]
        if len(troubles) > len(running) / 2:
            raise troubles[0]
