"""Giving the workers their files round a reconfigure, so that each runs only scripts that fit its pod."""

from collections.abc import Callable, Sequence

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting, wait_for
from reconciler.components.namespaces.change import must_be_empty
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.slurm import power
from reconciler.slurm.programs import new_beyond_reach
from reconciler.workers.pool import Pool
from reconciler.workers.rolling_update import FILES
from reconciler.workloads import layout
from reconciler.workloads.delivery import deliver, lacking
from reconciler.workloads.stateful_sets import is_outdated


def outdated(rendered: Rendered, workers: Sequence[Object]) -> frozenset[str]:
    """The names of those that are to be replaced, or to go with their set."""
    sets = {each["metadata"]["name"]: each for each in rendered.objects if each["kind"] == "StatefulSet"}
    return frozenset(
        name
        for pod in workers
        if not (wanted := sets.get((name := pod["metadata"]["name"]).rpartition("-")[0]))
        or is_outdated(pod, wanted)
    )


class WorkerFiles:
    def __init__(
        self, site: Site, wanted: Rendered, running: Rendered | None, workers: Sequence[Object]
    ) -> None:
        """With nothing `running`, every pod gets all the files. So a rollback takes a bad script away."""
        self._site, self._files, self._workers = site, wanted.files, workers
        self._before = running.files if running else {}
        self._old = outdated(wanted, workers) if running else frozenset()
        self._other_namespaces = must_be_empty(wanted, running, workers)

    def lacking(self) -> set[str]:
        return lacking(self._files, self._workers, self._old)

    def deliver_first(self, pool: Callable[[], Pool]) -> None:
        """A worker gets the new slurm.conf from the controller, and must have the scripts that it names."""
        running = [each for each in self._workers if pods.is_running(each, layout.WORKER)]
        deliver(self._site, self._files, running, keep_old=True, outdated=self._old)
        unfit = self._old if self._old and new_beyond_reach(self._before, self._files) else frozenset()
        unfit |= self._other_namespaces
        if self._other_namespaces:
            _keep_asleep(pool())
        if names := self.lacking() | unfit:
            _empty(pool(), names, unfit)

    def deliver_last(self, reachable: Sequence[Object]) -> None:
        deliver(self._site, self._files, reachable, keep_old=False, outdated=self._old)


def _keep_asleep(pool: Pool) -> None:
    """Or else each queued job would wake another worker, which starts on the old files."""
    pool.drain(pool.sleepers, FILES)
    waking = sorted(name for name, node in pool.nodes.items() if power.is_awaited(node))
    wait_for([Waiting(f"{name} to wake for its job", for_jobs=True) for name in waking])


def _empty(pool: Pool, names: set[str], unfit: frozenset[str]) -> None:
    """A drain does not keep a running job from starting a step."""
    missed = [each for each in pool.workers if each.name in names]
    pool.drain(missed, FILES)
    wait_for(
        [
            pool.await_drain(each)
            if each.name in unfit
            else Waiting(f"{each.name} to take the files, or its jobs to end", for_jobs=True)
            for each in missed
            if each.is_registered and not pool.is_empty(each)
        ]
    )
