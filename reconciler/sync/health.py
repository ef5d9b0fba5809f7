"""Looking at Slurm's health. It comes after a pass's report, so that a slow answer delays no outcome."""

from contextlib import suppress
from dataclasses import replace

from reconciler.cluster.controller import Controller
from reconciler.cluster.stops import Waiting
from reconciler.findings import Refusal, Trouble
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.slurm import conf
from reconciler.state.health import Health
from reconciler.state.status import State, seconds_since
from reconciler.sync.context import Attempt, Context
from reconciler.sync.outcome import Outcome
from reconciler.sync.report import report
from reconciler.workers.pool import node_name
from reconciler.workloads import layout

# Until then a change is looked at several times a second, and its nodes come and go.
_UNDER_WAY_SECONDS = 10
# Slurm's commands give up after 10 s.
_SLOW_STEP_SECONDS = 9


def with_health(context: Context, outcome: Outcome) -> Outcome:
    record, status = context.record, outcome.status
    if status is None or record.status is None or not outcome.is_recorded:
        return outcome
    if status.state is State.APPLYING and seconds_since(status.since) < _UNDER_WAY_SECONDS:
        return outcome
    # Where Kubernetes does not answer, the pass has said so already.
    with suppress(ApiError):
        if (health := _look(context)) and record.directory:
            health = replace(health, directory=record.directory.health)
        record.status = replace(record.status, health=health)
        with suppress(Trouble):
            context.save()
        return replace(outcome, status=replace(status, health=health))
    return outcome


def doubt_live(attempt: Attempt, step_seconds: float) -> None:
    """Step after step may wait for a hung slurmctld and go on without it. `Live` must not outlast them."""
    context, status = attempt.context, attempt.context.record.status
    if step_seconds < _SLOW_STEP_SECONDS or status is None or status.state is not State.LIVE:
        return
    with suppress(Trouble):
        controller = attempt.target.controller()
        if controller and not controller.ask("timeout 5 scontrol ping | grep UP || :"):
            found = Trouble("slurmctld does not answer.").finding(context.site.origin)
            report(context, State.DEGRADED, [found], found.message)


def _look(context: Context) -> Health | None:
    release = context.release(context.record.active)
    if release is None or "slurm.conf" not in release.rendered.files:
        return None
    has_database = "slurmdbd" in conf.effective(release.rendered.files).value("AccountingStorageType")
    target = context.target(release.target)
    database, nodes = "unknown" if has_database else "none", None
    try:
        if controller := target.controller():
            nodes = controller.nodes().values()
            # Only now, since sacctmgr gets its credential from slurmctld.
            database = _database(controller) if has_database else database
    except ApiError:
        raise
    except (Trouble, Refusal, Waiting):
        pass
    workers = target.pods(layout.WORKER) if nodes else []
    return Health.of(
        nodes, database, {node_name(pod) for pod in workers if not pods.is_running(pod, layout.WORKER)}
    )


def _database(controller: Controller) -> str:
    """Through slurmdbd, as slurmctld reaches it."""
    query = "unset SLURM_CONF; timeout 10 sacctmgr -nP show tres format=id 2>/dev/null || true"
    return "up" if controller.ask(query).strip()[:1].isdigit() else "down"
