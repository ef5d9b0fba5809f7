"""Looks at a roll, requeues what decide.py chooses, and says what became of each job."""

import logging
import secrets
import time

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.components.requeue.decide import Drained, Renewed, Roll, decide
from reconciler.components.requeue.feature import Requeue
from reconciler.components.requeue.jobs import FIELDS, Record, parse_records, requeue_script
from reconciler.components.requeue.policy import Policy
from reconciler.components.tending import Visit
from reconciler.digest import digest
from reconciler.findings import Finding, Trouble, first_few
from reconciler.kube import pods
from reconciler.kube.events import post_event
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.slurm import power
from reconciler.slurm.node import Node
from reconciler.slurm.queue import squeue
from reconciler.state.status import timestamp
from reconciler.workers.pool import Pool, Worker, our_reason
from reconciler.workers.rolling_update import UPDATE
from reconciler.workloads import layout
from reconciler.workloads.stateful_sets import template_of

log = logging.getLogger(__name__)
# So that a pass stays short. The next one takes the rest.
_MOST_AT_ONCE = 100


def tend(visit: Visit) -> list[Finding]:
    """Whatever it has to say is a wait: the roll is under way, and a status then shows no warning."""
    if Requeue.name not in visit.rendered.details:
        return []
    pool = visit.pool
    drained, renewed = workers_of(visit.site.name, visit.rendered, visit.good, pool.workers, pool.nodes)
    names = {each.name for each in drained}
    if not names or not any(names.intersection(job.nodes) for job in pool.jobs):
        return []
    try:
        now, records = _look(pool)
        roll = Roll(
            id=digest(_templates(visit.rendered))[:8],
            now=now,
            drained=drained,
            renewed=renewed,
            records=records,
            is_window_open=visit.site.may_roll(),
        )
        said = _act(visit, roll)
    except Trouble as why:
        # The roll then waits for these jobs as any other would. That is no fault of the commit's.
        said = [f"they can't be requeued for now ({str(why).rstrip('.')})"]
    if said:
        visit.waits.append(Waiting(f"jobs on drained workers: {'; '.join(said)}", for_jobs=True))
    return []


def _templates(rendered: Rendered) -> dict[str, str]:
    """By node set."""
    return {
        name: template_of(each)
        for each in rendered.objects
        if each["kind"] == "StatefulSet"
        and (name := each["spec"]["template"]["metadata"]["labels"].get(layout.NODE_SET))
    }


def workers_of(
    cluster: str, wanted: Rendered, good: Rendered | None, workers: list[Worker], nodes: dict[str, Node]
) -> tuple[list[Drained], list[Renewed]]:
    """Those of the sets that roll. One that is going back to its last good pods costs no job."""
    before = _templates(good) if good else {}
    rolling = {
        name: template for name, template in _templates(wanted).items() if template != before.get(name)
    }
    drained, renewed = [], []
    for each in (each for each in workers if each.node_set in rolling):
        if pods.annotation(each.pod, layout.TEMPLATE) == rolling[each.node_set]:
            serves = each.is_registered and not each.is_closed
            since = pods.started_at(each.pod, layout.WORKER) if serves else None
            renewed.append(Renewed(name=each.name, node_set=each.node_set, since=since))
        elif each.node and each.our_reason == UPDATE and not pods.is_overdue(each.pod):
            drained.append(Drained(name=each.name, node_set=each.node_set, since=each.node.closed_at))
    # These are between their old pod and their new one, or are waking.
    sets = {layout.workers_name(cluster, name): name for name in rolling}
    for name in nodes.keys() - {each.name for each in workers}:
        is_coming = our_reason(nodes[name]) == UPDATE or power.is_waking(nodes[name])
        if is_coming and (node_set := sets.get(name.rpartition("-")[0])):
            renewed.append(Renewed(name=name, node_set=node_set))
    return drained, renewed


def _look(pool: Pool) -> tuple[int, list[Record]]:
    """The controller's time, and its jobs."""
    separator = f"<{secrets.token_hex(8)}>"
    now, _, queue = pool.controller.ask(f"date +%s\n{squeue(separator, FIELDS)}", 60).partition("\n")
    try:
        return int(now), parse_records(queue, separator)
    except ValueError:
        raise Trouble("Slurm's list of jobs can't be understood.") from None


def _act(visit: Visit, roll: Roll) -> list[str]:
    """Returns what there is to say."""
    decision = decide(Policy.stored(visit.rendered.details[Requeue.name]), roll)
    chosen, done = decision.requeue[:_MOST_AT_ONCE], []
    said = [f"{_named(records)} not requeued, since {why}" for why, records in decision.staying.items()]
    if chosen:
        answers = visit.pool.controller.ask(requeue_script(chosen, roll.id), 120).split()
        done = [each for each in chosen if each.job in answers]
        if refused := [each for each in chosen if each.job not in answers]:
            said.append(f"{_named(refused)} not requeued, since Slurm refuses")
    drained = {each.name for each in roll.drained}
    for worker in (each for each in visit.pool.workers if done and each.name in drained):
        jobs = {each.job for each in roll.records if worker.name in each.nodes}
        if here := [each for each in done if each.job in jobs]:
            message = f"Requeued {_named(here, _MOST_AT_ONCE)}, so that {worker.name} can be replaced."
            _announce(visit.site, worker.pod, message)
    if so_far := [*(each for each in roll.records if each.was_requeued_for(roll.id)), *done]:
        said.append(f"{_named(so_far)} requeued so far")
    return said


def _named(records: list[Record], most: int = 5) -> str:
    return first_few([*dict.fromkeys(f"{each.job} ({each.user})" for each in records)], most)


def _announce(site: Site, pod: Object, message: str) -> None:
    for_programs = {"event": "requeued", "fields": {"cluster": site.name}}
    log.log(logging.INFO, "%s: %s", site.name, message, extra=for_programs)
    post_event(
        site.kube, Ref.of(pod), "JobsRequeued", message, timestamp(time.time()), uid=pod["metadata"]["uid"]
    )
