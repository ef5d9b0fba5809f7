"""Every wait has an end, but that for users' jobs. Its start is in the record, so no restart resets it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from reconciler.cluster.stops import Failure, Outage, Waiting
from reconciler.findings import Trouble, error
from reconciler.kube.errors import ApiError
from reconciler.redaction import redact
from reconciler.state.record import Progress
from reconciler.state.status import Wait, seconds_at, timestamp
from reconciler.sync.context import Context


def progress_after(
    last: Progress | None, steps_left: int, waiting: Waiting, now: float, timeout: float
) -> Progress:
    """The clock starts again when the change gets further than ever, or leaves a wait that had longer."""
    if (
        last is None
        or (steps_left, waiting.left or math.inf) < (last.steps_left, last.left or math.inf)
        or waiting.has_deadline == (last.wait.deadline is None)
        or waiting.at_least < last.at_least
        or math.isinf(seconds_at(last.wait.since))
    ):
        left, since = waiting.left, timestamp(now)
    else:
        steps_left, left, since = last.steps_left, last.left, last.wait.since
    deadline = timestamp(seconds_at(since) + max(timeout, waiting.at_least)) if waiting.has_deadline else None
    wait = Wait(redact(str(waiting))[:1000], since, deadline)
    return Progress(steps_left=steps_left, left=left, at_least=waiting.at_least, wait=wait)


@contextmanager
def within_deadline(context: Context, release: str, steps_left: int) -> Iterator[None]:
    record = context.record
    try:
        yield
    except Waiting as waiting:
        _note(context, release, steps_left, waiting)
        raise
    except Trouble as trouble:
        # A Slurm that stops answering after a write may be the write's doing. Kubernetes is not.
        if record.is_trying(release) and not isinstance(trouble, ApiError | Outage):
            _note(context, release, steps_left, Waiting(f"an answer ({str(trouble).rstrip('.')})"))
        raise


def _note(context: Context, release: str, steps_left: int, waiting: Waiting) -> None:
    record, now = context.record, time.time()
    last = record.progress.get(release)
    record.progress[release] = progress_after(last, steps_left, waiting, now, context.options.wait_timeout)
    wanted = (release, context.tried, record.pending, record.active, record.good)
    record.progress = {key: each for key, each in record.progress.items() if key in wanted}
    context.wait = wait = record.progress[release].wait
    if wait.deadline and now >= seconds_at(wait.deadline):
        message = f"The change has got no further since {wait.since}, waiting for {wait.reason}."
        if waiting.is_outage:
            fix = "Repair what it waits for. The commit is not at fault, and then goes on by itself."
            raise Outage(error("wait-timed-out", context.site.origin, message, fix)) from None
        fix = "Repair what it waited for. If that only needs longer, raise --wait-timeout of `slurmcd run`."
        raise Failure(error("wait-timed-out", context.site.origin, message, fix)) from None
