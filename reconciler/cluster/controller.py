"""A live slurmctld, asked through a shell beside it."""

import secrets
import shlex
import time
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass

from reconciler.findings import Trouble
from reconciler.guards.holders import Limits, parse_limits
from reconciler.shell import Shell
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job, parse_queue, squeue, with_owners
from reconciler.slurm.scontrol import parse_config, parse_records
from reconciler.slurm.sstat import Peak, parse_peaks, sstat

_SHOW_CONFIG = "scontrol show config"
_SHOW_PARTITIONS = "scontrol -a -o show partitions"
_SHOW_NODES = "scontrol -a -o show nodes"
# About what asking again would take on a busy machine, by when that answer would be as old.
_RECENT_SECONDS = 0.1


def set_state(partition: str, state: str) -> list[str]:
    return ["update", f"PartitionName={partition}", f"State={state}"]


@dataclass(frozen=True)
class Reconfigure:
    """A reconfigure that the guards have allowed."""

    # The state of each partition that an admin has closed, and that a reconfigure would reopen.
    closed_by_hand: dict[str, str]

    @property
    def reclosing(self) -> str:
        """Shell to run straight after it, before Slurm next starts jobs."""
        states = self.closed_by_hand.items()
        return "".join(f"{shlex.join(['scontrol', *set_state(*each)])} || true\n" for each in states)


@dataclass(frozen=True)
class Overview:
    config: dict[str, str]
    partitions: dict[str, dict[str, str]]
    nodes: dict[str, Node]
    # When Slurm answered, on the monotonic clock.
    at: float


class Controller:
    def __init__(self, shell: Shell, client_conf: str | None = None) -> None:
        """`client_conf` is a minimal slurm.conf, with which reads work even while the real one is broken."""
        self.shell = shell
        self._overview: Overview | None = None
        self._prelude = "export SLURM_TIME_FORMAT=%s\n"
        if client_conf:
            self._prelude += f"export SLURM_CONF={shlex.quote(client_conf)}\n"

    def through(self, shell: Shell) -> "Controller":
        other = copy(self)
        other.shell = shell
        return other

    def ask(self, script: str, timeout: float = 20) -> str:
        result = self.shell.run(self._prelude + script, timeout)
        if result.code:
            raise _trouble(result.err or result.out)
        return result.out

    def scontrol(self, *commands: list[str]) -> None:
        if commands:
            self._overview = None
            self.ask(" &&\n".join(shlex.join(["scontrol", *words]) for words in commands), 60)

    def overview(self) -> Overview:
        """The three questions run side by side, and their answers come in turn."""
        mark = secrets.token_hex(8)
        config, partitions, nodes = (
            f"{{ {each} && echo {mark}; }}" for each in (_SHOW_CONFIG, _SHOW_PARTITIONS, _SHOW_NODES)
        )
        result = self.shell.run(
            f"{self._prelude}{nodes} | {{ {partitions} | {{ {config}; cat; }}; cat; }}", 20
        )
        *answers, _ = result.out.split(f"{mark}\n")
        if len(answers) < 3:
            raise _trouble("\n".join(dict.fromkeys((result.err or result.out).splitlines())))
        at = time.monotonic()
        self._overview = Overview(
            parse_config(answers[0]), _by_partition(answers[1]), _by_node(answers[2]), at
        )
        return self._overview

    def recent_partitions(self) -> dict[str, dict[str, str]]:
        return recent.partitions if (recent := self._recent()) else self.partitions()

    def recent_nodes(self) -> dict[str, Node]:
        """For the steps between the guards and a reconfigure, which would each ask again at once."""
        return recent.nodes if (recent := self._recent()) else self.nodes()

    def _recent(self) -> Overview | None:
        last = self._overview
        return last if last and time.monotonic() < last.at + _RECENT_SECONDS else None

    def config(self) -> dict[str, str]:
        return parse_config(self.ask(_SHOW_CONFIG))

    def partitions(self) -> dict[str, dict[str, str]]:
        return _by_partition(self.ask(_SHOW_PARTITIONS))

    def partitions_in_full(self) -> dict[str, dict[str, str]]:
        """Through the real slurm.conf, as preflight reads them, unless that file is broken.

        scontrol takes a partition's default PreemptMode, and whether to show power saving, from its own file.
        """
        # A missing Include would keep scontrol waiting for a minute.
        real = f'shown=$(unset SLURM_CONF; timeout 10 {_SHOW_PARTITIONS} 2>/dev/null) && printf %s "$shown"'
        return _by_partition(self.ask(f"{real} || {_SHOW_PARTITIONS}", 30))

    def nodes(self) -> dict[str, Node]:
        return _by_node(self.ask(_SHOW_NODES))

    def reservations(self) -> dict[str, dict[str, str]]:
        records = parse_records(self.ask("scontrol -o show reservations"))
        return {record["ReservationName"]: record for record in records if "ReservationName" in record}

    def licenses(self) -> dict[str, int]:
        records = parse_records(self.ask("scontrol -o show licenses"))
        return {record["LicenseName"]: int(record["Total"]) for record in records if "LicenseName" in record}

    def limits(self) -> Limits:
        """Those of a controller that has a database."""
        lists = self.ask("unset SLURM_CONF; timeout 15 sacctmgr -nP show qos format=name,preempt,flags")
        return parse_limits(self.ask("scontrol -o show assoc_mgr flags=assoc,qos", 60), lists)

    def groups(self, users: Collection[str]) -> dict[str, frozenset[str]]:
        lines = [f"echo $(id -Gn -- {shlex.quote(user)} 2>/dev/null)" for user in users]
        answers = self.ask("\n".join(lines), 60).splitlines() if lines else []
        return {user: frozenset(each.split()) for user, each in zip(users, answers, strict=True)}

    def memory(self, records: Sequence[str]) -> dict[str, Peak]:
        try:
            return parse_peaks(self.ask(sstat(records), 120))
        except ValueError as why:
            raise Trouble(f"Slurm says: {why}") from None

    def jobs(self) -> list[Job]:
        """Every record, ended ones too. A pending array is one job."""
        separator = f"<{secrets.token_hex(8)}>"
        try:
            jobs = parse_queue(self.ask(squeue(separator), 60), separator)
        except ValueError as why:
            raise Trouble(f"Slurm's list of jobs can't be understood: {why}.") from None
        if any(job.user.isdigit() for job in jobs):
            return with_owners(jobs, self.ask("scontrol -o show assoc_mgr flags=users", 60))
        return jobs


def _trouble(said: str) -> Trouble:
    return Trouble(f"Slurm says: {' '.join(said.split())[-400:]}")


def _by_node(shown: str) -> dict[str, Node]:
    return {record["NodeName"]: Node(record) for record in parse_records(shown) if "NodeName" in record}


def _by_partition(shown: str) -> dict[str, dict[str, str]]:
    return {record["PartitionName"]: record for record in parse_records(shown) if "PartitionName" in record}
