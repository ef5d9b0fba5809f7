"""The slow rest: roll the workers, each once it has drained, and wait for the other pods."""

from reconciler.cluster.stops import Waiting
from reconciler.sync.context import Attempt
from reconciler.sync.steps.await_window import closed_until


def settle(attempt: Attempt) -> None:
    context = attempt.context
    context.may_roll = closed_until(attempt) is None
    attempt.warnings += attempt.target.settle(attempt.rendered, context.last_good, attempt.may_shrink)
    is_new_commit = (
        context.live_revision != context.revision and context.record.good != attempt.release.digest
    )
    if context.topology_behind and is_new_commit and not attempt.goes_back:
        raise Waiting("the topology to take in its nodes")
