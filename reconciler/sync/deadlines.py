"""Every wait has an end, but that for users' jobs. Its start is in the record, so no restart resets it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import error
from reconciler.redaction import redact
from reconciler.state.record import Progress
from reconciler.state.status import Wait, seconds_at, timestamp
from reconciler.sync.context import Context


def progress_after(
    last: Progress | None, release: str, steps_left: int, waiting: Waiting, now: float, timeout: float
) -> Progress:
    """The clock starts again only when the change has got further than it ever had."""
    reason, patience = redact(str(waiting))[:1000], max(timeout, waiting.at_least)
    if (
        last is None
        or last.release != release
        or (steps_left, waiting.left or math.inf) < (last.steps_left, last.left or math.inf)
        or waiting.for_jobs != (last.wait.deadline is None)
        or math.isinf(seconds_at(last.wait.since))
    ):
        start = Wait(reason, timestamp(now), None)
        last = Progress(release=release, steps_left=steps_left, left=waiting.left, wait=start)
    deadline = None if waiting.for_jobs else timestamp(seconds_at(last.wait.since) + patience)
    return last.model_copy(update={"wait": replace(last.wait, reason=reason, deadline=deadline)})


@contextmanager
def within_deadline(context: Context, release: str, steps_left: int) -> Iterator[None]:
    try:
        yield
    except Waiting as waiting:
        record, now = context.record, time.time()
        timeout = context.options.wait_timeout
        record.progress = progress_after(record.progress, release, steps_left, waiting, now, timeout)
        wait = record.progress.wait
        if wait.deadline is None or now < seconds_at(wait.deadline):
            raise
        message = f"It has got no further since {wait.since}, waiting for {wait.reason}."
        fix = "Mend that. If it only needs longer, raise the daemon's --wait-timeout."
        raise Failure(error("wait-timed-out", context.site.origin, message, fix)) from None
