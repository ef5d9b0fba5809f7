"""Slurm's own commands, for any subject that has a shell beside its controller."""

import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from reconciler.slurm.scontrol import parse_config, parse_records

T = TypeVar("T")
# What slurmctld logs each time that it has read its config.
LOADED = "Running as primary controller"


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

    def start_job(self, options: str = "", command: str = "sleep 3600") -> str:
        job = self.submit(options, command)
        self.eventually(lambda: self.jobs().get(job) == "RUNNING", f"job {job} to run")
        return job

    def jobs(self) -> dict[str, str]:
        """Each job's state, ended ones too."""
        lines = self.sh("squeue -a -h -t all -o '%i %T'").splitlines()
        return dict(line.split() for line in lines)
