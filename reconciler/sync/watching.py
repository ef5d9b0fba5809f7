"""What a watch needs after every pass, however that pass has ended."""

import time
from contextlib import suppress

from reconciler.cluster.stops import Waiting
from reconciler.findings import Refusal, Trouble
from reconciler.probe.moves import GATE_SECONDS
from reconciler.probe.slurm import renew_gate
from reconciler.state.watch import Watch
from reconciler.sync.context import Context


def keep_watching(context: Context, watch: Watch, seconds_taken: float) -> float:
    """Returns the seconds until the next look, which on a large cluster is slow."""
    age = time.time() - (watch.failed_at or watch.loaded_at or watch.since)
    # `probe` is not reached while the change, or the way back from it, is waiting or held.
    if age < GATE_SECONDS and (watch.phase == "failed" or not watch.loaded_at):
        with suppress(Trouble, Waiting, Refusal):
            if context.record.target and (controller := context.target(context.record.target).controller()):
                renew_gate(controller)
    # While there is a gate, a user's job may be waiting for the next look.
    pace = 1 if watch.doubt else 10 if age > GATE_SECONDS else 1 if watch.unproved else 3
    return max(pace, min(3 * seconds_taken, 15)) if watch.loaded_at else pace
