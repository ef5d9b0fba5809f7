"""A live slurmctld, asked through a shell beside it."""

import shlex
from dataclasses import dataclass

from reconciler.findings import Trouble, first_few
from reconciler.shell import Shell
from reconciler.slurm import hostlist
from reconciler.slurm.scontrol import parse_config, parse_records

_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"} | {
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    user: str
    partitions: tuple[str, ...]
    nodes: tuple[str, ...]
    required_nodes: tuple[str, ...]
    account: str
    qos: tuple[str, ...]
    constraint: str

    @property
    def ended(self) -> bool:
        """Slurm keeps such a job's record for MinJobAge."""
        return self.state in _ENDED

    def __str__(self) -> str:
        return f"{self.id} ({self.user}, {self.state.lower()})"


@dataclass(frozen=True)
class Node:
    # As `scontrol show node` names them.
    fields: dict[str, str]

    @property
    def name(self) -> str:
        return self.fields["NodeName"]

    @property
    def states(self) -> set[str]:
        return set(self.fields.get("State", "UNKNOWN").split("+"))

    @property
    def features(self) -> set[str]:
        return set(self.fields.get("AvailableFeatures", "").split(","))

    @property
    def reason(self) -> str:
        return self.fields.get("Reason", "")

    @property
    def started(self) -> str:
        """When slurmd last started or reloaded, by its own clock; empty until it has registered."""
        time = self.fields.get("SlurmdStartTime", "")
        return time if time.isdigit() else ""

    @property
    def responds(self) -> bool:
        return not self.states & {"NOT_RESPONDING", "FUTURE", "POWERED_DOWN"}


def name_jobs(jobs: list[Job]) -> str:
    return f"job{'s' * (len(jobs) > 1)} {first_few(jobs, 8)}"


def set_state(partition: str, state: str) -> list[str]:
    return ["update", f"PartitionName={partition}", f"State={state}"]


class Controller:
    def __init__(self, shell: Shell, client_conf: str | None = None) -> None:
        """`client_conf` is a minimal slurm.conf, with which reads work even while the real one is broken."""
        self.shell = shell
        self._prelude = "export SLURM_TIME_FORMAT=%s\n"
        if client_conf:
            self._prelude += f"export SLURM_CONF={shlex.quote(client_conf)}\n"

    def ask(self, script: str, timeout: float = 20) -> str:
        result = self.shell.run(self._prelude + script, timeout)
        if result.code:
            raise Trouble(f"Slurm says: {' '.join((result.err or result.out).split())[-400:]}")
        return result.out

    def scontrol(self, *commands: list[str]) -> None:
        if commands:
            self.ask(" &&\n".join(shlex.join(["scontrol", *words]) for words in commands), 60)

    def config(self) -> dict[str, str]:
        return parse_config(self.ask("scontrol show config"))

    def partitions(self) -> dict[str, dict[str, str]]:
        records = parse_records(self.ask("scontrol -a -o show partitions"))
        return {record["PartitionName"]: record for record in records}

    def nodes(self) -> dict[str, Node]:
        records = parse_records(self.ask("scontrol -a -o show nodes"))
        return {record["NodeName"]: Node(record) for record in records if "NodeName" in record}

    def jobs(self) -> list[Job]:
        """Every record, ended ones too. A pending array is one job."""
        # A constraint may hold the separator, so it comes last.
        lines = self.ask("squeue -a -h -t all -o '%i|%T|%u|%P|%N|%n|%a|%q|%f'", 60).splitlines()
        try:
            return [_job(*line.split("|", 8)) for line in lines]
        except (TypeError, hostlist.HostlistError):
            raise Trouble("Slurm's list of jobs can't be understood.") from None

    def job_records(self) -> int:
        """What MaxJobCount limits: each task of an array counts."""
        script = 'ids=$(squeue -a -h -r -t all -o %i) && { printf %s "$ids" | grep -c . || true; }'
        return int(self.ask(script, 60))


def _job(
    id: str, state: str, user: str, parts: str, nodes: str, required: str, account: str, qos: str, wants: str
) -> Job:
    return Job(
        id,
        state,
        user,
        tuple(parts.split(",")),
        tuple(hostlist.expand(nodes)) if nodes else (),
        tuple(hostlist.expand(required)) if required else (),
        account,
        tuple(qos.split(",")),
        wants,
    )
