"""Health checks at each pass. The workers drain and resume themselves, so this mostly reads their reports."""

import re
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress

from reconciler.cluster.stops import Failure, Waiting
from reconciler.components.health import verdict
from reconciler.components.health.checks import RUNNER, Checks
from reconciler.components.health.reports import drained_by, without_report
from reconciler.components.tending import Visit
from reconciler.findings import Finding, Trouble, first_few, warning
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.slurm.conf import CONF_DIR
from reconciler.workers.pool import Pool, node_name
from reconciler.workloads import layout
from reconciler.workloads.delivery import in_each
from reconciler.workloads.stateful_sets import is_current

# Most checks take less, which is too short to leave the pass for.
_POLL_SECONDS = 3
# Beyond two runs, since one of the checks from before may be under way when new ones arrive.
_SPARE_SECONDS = 15
_MOST_VISITS = 16
_WHAT = "the health checks to run"


def tend(visit: Visit) -> list[Finding]:
    checks, pool = Checks.of(visit.rendered), visit.pool
    _forget_departed(visit)
    _clean_up(checks, pool)
    if not checks.stamp:
        return []
    # An old pod keeps its old checks.
    current = [
        each for each in pool.workers if each.is_registered and is_current(each.pod, visit.rendered.objects)
    ]
    limit = time.time() - 2 * checks.timeout - _SPARE_SECONDS
    # A delivery ends in a reload, which moves slurmd's start time.
    due = {each.name for each in current if each.node and int(each.node.started) > limit}
    now = _judge(visit, checks, due)
    if now.room and now.sick_in_service:
        _run(visit, now.sick_in_service[: now.room], "again")
        now = _look_again(visit, checks)
    found = [*verdict.warnings(now)]
    if silent := now.silent({each.name for each in current} - due):
        _run(visit, silent, "&")
        message = f"No report of the present health checks has come from {first_few(silent, 5)}."
        fix = "See whether `scontrol show node` works in that pod, as root."
        found.append(warning("health-not-run", visit.site.origin, message, fix))
    return found


def _judge(visit: Visit, checks: Checks, due: set[str]) -> verdict.Round:
    """Waits for the reports that a commit, or the way back from one, depends on."""
    good, now = visit.good, _round(visit, checks)
    before = Checks.of(good) if good else checks
    is_on_trial = bool(checks.changed_since(before))
    awaited = due if is_on_trial else {name for name in due if drained_by(now.nodes[name])}

    def has_reported() -> bool | None:
        return not _look_again(visit, checks).silent(awaited) or None

    if now.silent(awaited):
        visit.site.poll(has_reported, _POLL_SECONDS, _WHAT)
        now = _round(visit, checks)
    if good and (finding := verdict.bad_check(now, before, good.files)):
        raise Failure(finding)
    if is_on_trial and (silent := now.silent(due)):
        # A report may have been lost, as when a node is defined anew. No second run starts beside a first.
        _run(visit, silent, "&")
        raise Waiting(f"{_WHAT} on {first_few(silent, 4)}", left=len(silent))
    return now


def _round(visit: Visit, checks: Checks) -> verdict.Round:
    return verdict.Round(
        checks=checks,
        files=visit.rendered.files,
        nodes=visit.pool.nodes,
        set_of={each.name: each.node_set for each in visit.pool.workers},
        at=visit.site.origin,
    )


def _look_again(visit: Visit, checks: Checks) -> verdict.Round:
    visit.pool.nodes = visit.pool.controller.nodes()
    return _round(visit, checks)


def _run(visit: Visit, names: Sequence[str], how: str) -> None:
    """Even a drain is left to the runner, so that one place keeps to the cap."""

    def start(pod: Object) -> None:
        runner = f"SLURMD_NODENAME={shlex.quote(node_name(pod))} {CONF_DIR}/{RUNNER} >/dev/null 2>&1"
        with suppress(Trouble):
            run_once(visit.site.kube, pod, layout.WORKER, f"{runner} {how}", 10)

    chosen = [each.pod for each in visit.pool.workers if each.name in names and each.is_running]
    in_each(start, chosen[:_MOST_VISITS])


def _clean_up(checks: Checks, pool: Pool) -> None:
    if not (verdict.to_lift(checks, pool.nodes) or verdict.to_clear(checks, pool.nodes)):
        return
    # An admin may have taken a drain over since the pass began.
    pool.nodes = pool.controller.nodes()
    pool.update(verdict.to_lift(checks, pool.nodes), "State=UNDRAIN")
    by_rest: dict[str, list[str]] = {}
    for name in verdict.to_clear(checks, pool.nodes):
        by_rest.setdefault(_admins_comment(pool, name), []).append(name)
    for rest, names in by_rest.items():
        pool.update(names, f"Comment={rest}")


def _admins_comment(pool: Pool, name: str) -> str:
    """With a node to a line, what looks like a field in it would end it."""
    if "||" not in pool.nodes[name].fields["Comment"]:
        return ""
    found = re.search(r"(?m)^   Comment=(.*)", pool.controller.ask(f"scontrol show node {shlex.quote(name)}"))
    return without_report(found[1]) if found else ""


def _forget_departed(visit: Visit) -> None:
    """Scaling down deletes only the nodes that it has drained itself. These would count against the cap."""
    pool = visit.pool
    if drained := {name for name, node in pool.nodes.items() if drained_by(node)}:
        drained -= {each.name for each in pool.workers}
        for each in (each for each in visit.rendered.objects if each["kind"] == "StatefulSet"):
            drained -= {f"{each['metadata']['name']}-{n}" for n in range(each["spec"].get("replicas", 0))}
        for name in sorted(drained):
            if not pool.nodes[name].states & {"CLOUD", "POWERED_DOWN"}:
                pool.forget(name)
