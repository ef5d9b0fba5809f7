"""`slurmcd` with none of the steps that need pods, for a bare API server."""

from reconciler.cli.main import main
from reconciler.sync import pipeline, reconcile
from reconciler.sync.context import Attempt, Context
from reconciler.sync.health import with_health
from reconciler.sync.outcome import Outcome
from reconciler.sync.steps.activate import activate
from reconciler.sync.steps.keep_down import keep_down
from reconciler.sync.steps.settle import settle
from reconciler.sync.steps.take_stock import note_stock


def unseen(attempt: Attempt) -> None:
    attempt.needs_verifying = False


def with_health_unless_upstream(context: Context, outcome: Outcome) -> Outcome:
    """With no slurmctld, an upstream would let nothing by."""
    return outcome if context.course.soaks else with_health(context, outcome)


def without_pods(route: pipeline.Route) -> pipeline.Route:
    return [
        unseen if step is activate else step for step in route if step not in (keep_down, note_stock, settle)
    ]


if __name__ == "__main__":
    pipeline.NEW_COMMIT = without_pods(pipeline.NEW_COMMIT)
    pipeline.REPAIR_DRIFT = without_pods(pipeline.REPAIR_DRIFT)
    reconcile.with_health = with_health_unless_upstream
    main()
