"""`slurmcd`, but killed with SIGKILL on reaching the point of a pass that a file names."""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from reconciler.cli.main import main
from reconciler.sync.context import Context

STEPS = (
    "check",
    "plan",
    "preflight",
    "guard",
    "store_intent",
    "apply",
    "activate",
    "verify",
    "settle",
    "prune",
)
POINTS = [f"{side} {step}" for step in STEPS for side in ("before", "after")]


def doom(order):
    step = Context.timed

    def reach(point, context):
        if order.exists() and order.read_text() == f"{point} of {context.revision}":
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def doomed_step(self, name):
        reach(f"before {name}", self)
        with step(self, name):
            yield
        reach(f"after {name}", self)

    Context.timed = doomed_step


if __name__ == "__main__":
    doom(Path(sys.argv.pop(1)))
    main()
