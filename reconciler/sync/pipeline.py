"""The way from a commit to `Live`. Read this file first.

The gate, in rollout/, says which commit a pass may take, and steps/check.py makes a release of it. Then
`route_for` picks a route: a list of steps, each a file in steps/. A step does not know its route, only the
facts on its `Attempt`. It returns to let the next one run, or stops the route by raising, and reconcile.py
acts on that:

    Refusal   The files are at fault.                               Rejected
    Held      The change would cost jobs or data.                   Held, or Rejected if no job works
    Waiting   Not yet. Past its deadline, this becomes a Failure.   Applying, or Waiting for a window
    Failure   What was written does not work.                       RolledBack
    Trouble   Slurm or Kubernetes is unwell, or can't be asked.     Degraded

A pass may be killed between any two lines. The next one starts its route from the top, and each step finds
what is done already.
"""

import time
from collections.abc import Callable, Sequence

from reconciler.findings import Finding
from reconciler.sync.context import Attempt
from reconciler.sync.deadlines import within_deadline
from reconciler.sync.health import doubt_live
from reconciler.sync.steps.activate import activate
from reconciler.sync.steps.apply import apply
from reconciler.sync.steps.await_window import await_window
from reconciler.sync.steps.back_up import back_up
from reconciler.sync.steps.close_gate import close_gate
from reconciler.sync.steps.describe import describe
from reconciler.sync.steps.find_drift import find_drift
from reconciler.sync.steps.forget import forget
from reconciler.sync.steps.guard import guard
from reconciler.sync.steps.judge import judge
from reconciler.sync.steps.keep_down import down_again, keep_down
from reconciler.sync.steps.leave_drift import leave_drift
from reconciler.sync.steps.lock_out import lock_out
from reconciler.sync.steps.mark_good import mark_good
from reconciler.sync.steps.plan import plan
from reconciler.sync.steps.preflight import preflight, start_preflight
from reconciler.sync.steps.probe import probe
from reconciler.sync.steps.probe_rolled import probe_rolled
from reconciler.sync.steps.prune import prune
from reconciler.sync.steps.pull_secrets import pull_secrets
from reconciler.sync.steps.reopen import reopen
from reconciler.sync.steps.settle import settle
from reconciler.sync.steps.store_intent import store_intent
from reconciler.sync.steps.take_stock import note_stock, take_stock
from reconciler.sync.steps.undo import undo
from reconciler.sync.steps.verify import verify

Route = Sequence[Callable[[Attempt], None]]

MAKE_LIVE: Route = (
    *(keep_down, apply, activate, reopen, down_again, verify, note_stock),
    *(undo, probe, settle, probe_rolled, prune, mark_good),
)

# The guards come last, so that nobody approves what can't boot and their look is fresh at the write.
NEW_COMMIT: Route = (
    start_preflight,
    plan,
    take_stock,
    pull_secrets,
    preflight,
    lock_out,
    await_window,
    judge,
    guard,
    back_up,
    describe,
    close_gate,
    store_intent,
    *MAKE_LIVE,
)
# Back to a release that has run before, and so has been through preflight.
ROLLBACK: Route = (plan, take_stock, judge, guard, store_intent, *MAKE_LIVE)
# For the release that Slurm has loaded: finish a slow roll, and undo what was changed by hand.
REPAIR_DRIFT: Route = (plan, take_stock, lock_out, find_drift, guard, *MAKE_LIVE)
REPORT_DRIFT: Route = (
    plan,
    take_stock,
    lock_out,
    find_drift,
    leave_drift,
    activate,
    reopen,
    down_again,
    note_stock,
    probe,
    settle,
)
# For a cluster whose folder is gone. Its release is one with nothing in it.
REMOVAL: Route = (guard, prune, forget)
# The same where nothing is ours to delete, as on `managed`. That cluster runs on as it is.
LET_GO: Route = (reopen, forget)


def route_for(attempt: Attempt, *, repairs: bool) -> Route:
    record, digest = attempt.context.record, attempt.release.digest
    if not (record.has_loaded(digest) and attempt.context.release(digest)):
        return ROLLBACK if attempt.goes_back else NEW_COMMIT
    return REPORT_DRIFT if record.rests_on(digest) and not repairs else REPAIR_DRIFT


def run(route: Route, attempt: Attempt) -> list[Finding]:
    """Returns the warnings, once every step has returned."""
    context = attempt.context
    for number, step in enumerate(route):
        steps_left, start = len(route) - number, time.monotonic()
        with context.timed(step.__name__), within_deadline(context, attempt.release.digest, steps_left):
            step(attempt)
        doubt_live(attempt, time.monotonic() - start)
    context.record.progress.pop(attempt.release.digest, None)
    return [*attempt.release.warnings, *attempt.warnings]
