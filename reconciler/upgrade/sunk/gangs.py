"""The Pods of a Job start together in 7.6 and from 8.2, and one by one in the other releases."""

from collections.abc import Iterator

from reconciler.findings import Finding, counted, info, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step
from reconciler.upgrade.workloads import Workload, workloads

ID = "gang-scheduling"
_SEGMENT = "sunk.coreweave.com/segment"
_KINDS = ("Job", "CronJob", "LeaderWorkerSet")


def rule(crossing: Crossing) -> Iterator[Result]:
    if not (crossing.has_scheduler and crossing.runs_sunk):
        return
    old, new = crossing.before.sunk_version, crossing.after.sunk_version
    at, found = crossing.near("scheduler.enabled"), [*workloads(crossing)]
    gangs = [each for each in found if each.kind in _KINDS]
    ways = ("start one by one", "start together")
    yield Difference("Behaviour", "the Pods of a Kubernetes Job", ways[old.gangs], ways[new.gangs])
    if new.gangs and not old.gangs:
        message = (
            "The Pods of a Kubernetes Job or LeaderWorkerSet become one Slurm job, with a node for each Pod. "
            "None starts until all can, and the workload is deleted if that Slurm job ends."
        )
        yield info(ID, at, message, "Give such Jobs backoffLimit: 0, and no more Pods than there are nodes.")
        yield from (finding for each in gangs for finding in _never_starts(crossing, each))
    elif old.gangs and not new.gangs:
        message = (
            f"{new.label} has no gang scheduling. Each Pod of a Job is queued alone, so some may start and "
            "hold their nodes while the rest wait."
        )
        message += f" The repository has {counted(len(gangs), 'such workload')}." * bool(gangs)
        yield warning(ID, at, message, "Go on to 8.2 before you run them.")
    elif old.gangs and crossing.crosses("8.0"):
        yield Step(Stage.PREPARE, "Pause Jobs whose Pods must start together: 8.0 and 8.1 queue each alone.")
    for workload in found if old.segments and not new.segments else ():
        for segment in (each.get(_SEGMENT) for each in workload.manifest.maps() if _SEGMENT in each.entries):
            message = f"{workload.title} asks for a segment size, which {new.label} does not offer."
            yield warning(ID, workload.manifest.at(segment), message, "Go on to 8.1 before you run it.")


def _never_starts(crossing: Crossing, workload: Workload) -> Iterator[Finding]:
    whole, counts = workload.manifest.value, [each.replicas for each in crossing.node_sets]
    spec = whole.at("spec.jobTemplate.spec" if workload.kind == "CronJob" else "spec")
    size = spec.at("leaderWorkerTemplate.size" if workload.kind == "LeaderWorkerSet" else "parallelism")
    pods = min(_count(size), _count(spec.get("completions")) or _count(size))
    if counts and None not in counts and pods > (nodes := sum(filter(None, counts))):
        message = (
            f"{workload.title} will need {pods} nodes at once, one for each Pod, and the cluster has "
            f"{nodes}. It will never start."
        )
        yield warning(ID, workload.manifest.at(size), message, f"Lower this to {nodes}, or add nodes.")
    if (policy := spec.get("startupPolicy")).text == "LeaderReady":
        message = (
            f"{workload.title} makes its workers only once its leader runs, and the leader will wait for "
            "them. It will never start."
        )
        yield warning(ID, workload.manifest.at(policy), message, "Set startupPolicy: LeaderCreated.")


def _count(value: Value) -> int:
    return value.data if isinstance(value.data, int) else 0
