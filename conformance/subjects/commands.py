"""Slurm's own commands, for any subject that has a shell beside its controller."""

import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from reconciler.slurm.queue import PROBE
from reconciler.slurm.scontrol import parse_config, parse_records

T = TypeVar("T")
# What slurmctld logs each time that it has read its config.
LOADED = "Running as primary controller"
_UNFINISHED = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")
# Through the controller, since that is the one place that every subject can be asked about.
_SAY_STARTED = "until scontrol update JobId=$SLURM_JOB_ID Comment=started; do sleep 1; done"


class SlurmCommands(ABC):
    @abstractmethod
    def sh(self, script: str, *, check: bool = True) -> str:
        """What the script prints, beside the controller."""

    @abstractmethod
    def diagnostics(self) -> str:
        """The state and the latest logs, for whoever reads a failure."""

    def eventually(self, look: Callable[[], T | None], what: str, timeout: float = 180) -> T:
        start = time.monotonic()
        while not (found := look()):
            if (waited := time.monotonic() - start) > timeout:
                raise AssertionError(f"Waited {timeout:g} s for {what}.\n{self.diagnostics()}")
            time.sleep(min(0.02 + waited / 20, 1))
        return found

    def config(self) -> dict[str, str]:
        return parse_config(self.sh("scontrol show config"))

    def nodes(self) -> dict[str, dict[str, str]]:
        return {each["NodeName"]: each for each in parse_records(self.sh("scontrol -o show nodes"))}

    def submit(self, options: str = "", command: str = "sleep 3600") -> str:
        return self.sh(f"sbatch --parsable --chdir=/tmp {options} --wrap {shlex.quote(command)}")

    def start_job(self, options: str = "", command: str = "sleep 3600", *, setup: str = ":") -> str:
        """Returns once the job's script has run `setup`. Slurm says RUNNING before even the prolog has."""
        job = self.submit(options, f"{setup}; {_SAY_STARTED}; {command}")

        def has_started() -> bool:
            state, _, comment = self.sh(f"squeue -a -h -t all -j {job} -o '%T %k'").partition(" ")
            if comment != "started" and state not in _UNFINISHED:
                raise RuntimeError(f"Job {job} was {state} before its script started.\n{self.diagnostics()}")
            return comment == "started"

        self.eventually(has_started, f"the script of job {job} to start", 300)
        return job

    def jobs(self) -> dict[str, str]:
        """Each job's state, ended ones too, less slurmcd's own probes."""
        rows = (line.split(" ", 2) for line in self.sh("squeue -a -h -t all -o '%i %T %j'").splitlines())
        return {id: state for id, state, *name in rows if name != [PROBE]}

    def final_state(self, job: str) -> str | None:
        """None until the job has ended."""
        state = self.jobs().get(job, "FORGOTTEN")
        return None if state in _UNFINISHED else state

    def await_end(self, job: str) -> str:
        return self.eventually(lambda: self.final_state(job), f"job {job} to end")
