"""`slurmcd rehearse --live`, which reaches this through an entry point."""

import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from conformance.lab.cli import require_extra
from reconciler.findings import Trouble
from reconciler.upgrade.live import LiveRun
from reconciler.upgrade.rehearsal import Rehearsal


def rehearse_live(rehearsal: Rehearsal, slurm_before: str, slurm_after: str) -> LiveRun:
    """In the lab around this process, or else in one of its own."""
    require_extra()
    from conformance.lab.images import slurm_image
    from conformance.lab.session import run_in_lab
    from conformance.rehearsal_model import model_of
    from conformance.rehearsal_run import run_model

    for release in (slurm_before, slurm_after):
        slurm_image(release)
    if slurm_after < slurm_before:
        raise Trouble("Slurm can't read the state of a later release.", "Swap --slurm-from and --slurm-to.")
    model = model_of(rehearsal, slurm_before, slurm_after)
    if "SLURMCD_LAB" in os.environ:
        return run_model(model)
    environment = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="slurmcd-rehearsal-") as folder:
        Path(folder, "model.json").write_text(json.dumps(asdict(model)))
        try:
            code = run_in_lab(
                [sys.executable, "-P", "-m", run_model.__module__, folder], release=slurm_before
            )
        finally:
            # The next cluster must not take the ended lab for a running one.
            os.environ.clear()
            os.environ.update(environment)
        if code:
            raise Trouble("The live run gave no result.", "The lab's own messages are above.")
        return LiveRun(**json.loads(Path(folder, "seen.json").read_text()))
