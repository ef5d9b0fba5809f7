"""What a watch asks of the live Slurm, and does to it."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from reconciler.cluster.controller import Controller
from reconciler.findings import Trouble
from reconciler.judge.trial_jobs import BARE_JOB
from reconciler.probe.look import Look, hosts_in, is_requeued
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf, hostlist
from reconciler.slurm.queue import PROBE, id_lists
from reconciler.state.watch import Watch

# The reservation that keeps users' new jobs off nodes. It runs out by itself if slurmcd does not come back.
GATE = "slurmcd-gate"
_GATE_SECONDS = 40
_PROBE_MINUTES = 10


class LiveSlurm:
    def __init__(
        self,
        controller: Controller,
        rendered: Rendered,
        as_root: Callable[[], Controller | None] = lambda: None,
    ) -> None:
        self.controller, self._rendered, self._as_root = controller, rendered, as_root
        self._gate: Mapping[str, str] = {}

    def look(self) -> Look:
        """All but the jobs."""
        controller = self.controller
        reservations = controller.reservations()
        self._gate = reservations.pop(GATE, {})
        in_force = [each.get("Nodes", "") for each in reservations.values() if each.get("State") == "ACTIVE"]
        return Look(
            now=int(controller.ask("date +%s")),
            nodes=controller.nodes(),
            sets=self._rendered.workers,
            partitions={name for name, each in controller.partitions().items() if each["State"] == "UP"},
            reserved={name for each in in_force for name in hosts_in(each)},
            preempts=not conf.effective(self._rendered.files).value("PreemptType", "none").endswith("none"),
        )

    def look_with_jobs(self) -> Look:
        """The jobs come first: a node is drained by the time that the job which did it has ended."""
        jobs = self.controller.jobs()
        return replace(self.look(), jobs=jobs)

    def gate(self, nodes: Collection[str], now: int) -> str:
        """Keep users' new jobs off these nodes, and no others. Returns Slurm's words if it won't."""
        gate, name = self._gate, f"ReservationName={GATE}"
        is_current = bool(gate) and int(gate["EndTime"]) > now
        settings = [f"Nodes={hostlist.compress(sorted(nodes))}", f"EndTime=now+{_GATE_SECONDS}"]
        try:
            if gate and not (nodes and is_current):
                # It can't be deleted while a probe that was cancelled is still ending.
                self.controller.ask(f"scontrol delete {name} || scontrol update {name} EndTime=now+1 || true")
            if nodes and not is_current:
                words = ["scontrol", "create", name, "StartTime=now", *settings, "Flags=IGNORE_JOBS,OVERLAP"]
                create = shlex.join(words)
                self.controller.ask(f"{create} Users=$(id -un) 2>/dev/null || {create} Users=root")
            elif nodes and (
                hosts_in(gate["Nodes"]) != {*nodes} or int(gate["EndTime"]) < now + _GATE_SECONDS / 2
            ):
                self.controller.scontrol(["update", name, *settings])
        except Trouble as why:
            return str(why)
        return ""

    def submit(self, look: Look, node: str, *, is_gated: bool, user: tuple[str, str] | None) -> str:
        """Returns the probe's id. Raises `Trouble` with Slurm's words if it is refused.

        `user`, with an account, is tried first. Only root may submit for another.
        """
        has_gpus = look.nodes[node].fields.get("Gres", "").startswith("gpu")
        options = [
            *("--parsable", "--requeue", f"--job-name={PROBE}", f"--nodelist={node}", "--nodes=1"),
            *("--chdir=/tmp", "--output=/dev/null"),
            *[f"--reservation={GATE}"] * is_gated,
            *["--gres=gpu:1"] * has_gpus,
        ]
        script = self._rendered.details.get("trial")
        options += [] if script else [f"--time={_PROBE_MINUTES}", "--time-min=1"]
        # Any of its partitions may have limits or lists that bar the probe, which only a test run shows.
        commands = [shlex.join(["sbatch", *options])]
        if user:
            # Nothing of the controller's environment may reach a job that this user can read.
            owner = shlex.join([f"--uid={user[0]}", *[f"--account={user[1]}"] * bool(user[1])])
            commands.insert(0, f'env -i PATH="$PATH" {commands[0]} {owner}')
            admit = ["scontrol", "update", f"ReservationName={GATE}", f"Users+={user[0]}"]
            self.controller.ask(f"{shlex.join(admit)} 2>/dev/null; true")
        partitions = [shlex.quote(f"--partition={name}") for name in look.partitions_of(node)]
        tries = [f"{command} {partition}" for command in commands for partition in partitions]
        attempts = " ||\n".join(f"{{ job | {each} --test-only && job | {each}; }}" for each in tries)
        text = shlex.quote(script or BARE_JOB)
        out = self.as_whoever_may(f"unset SLURM_CONF\njob() {{ printf %s {text}; }}\n{attempts}")
        return out.split()[-1].partition(";")[0]

    def as_whoever_may(self, script: str) -> str:
        """Where accounts are enforced, root alone has one unasked."""
        try:
            return self.controller.ask(script, 60)
        except Trouble as why:
            if "invalid account" not in str(why).lower() or (root := self._as_root()) is None:
                raise
            return root.ask(script, 60)

    def are_over(self, probes: Collection[str]) -> bool:
        listed = self.controller.ask(f"squeue -h -a -j {','.join(probes)} -o '%T %r' 2>/dev/null; true")
        return all(line.startswith("PENDING") and is_requeued(line[8:]) for line in listed.splitlines())

    def cancel(self, probes: Sequence[str]) -> None:
        if probes:
            self.controller.ask(f"{shlex.join(['scancel', *probes])}; true")

    def cancel_every_probe(self, watch: Watch) -> None:
        """One that runs as a user is known only by its id, since anyone may give a job that name."""
        self.cancel([each.job for each in watch.tries.values() if each.job and watch.probe_as])
        self.controller.ask(f"scancel --me --name={PROBE}; scancel --user=root --name={PROBE}; true")

    def resume(self, nodes: Collection[str]) -> None:
        """Each by itself, since one that has yet to register again is refused."""
        updates = [shlex.join(["scontrol", "update", f"NodeName={name}", "State=RESUME"]) for name in nodes]
        if updates:
            self.controller.ask("\n".join([*updates, "true"]), 120)

    def drain(self, reasons: Mapping[str, str]) -> None:
        for name, reason in reasons.items():
            with suppress(Trouble):
                self.controller.scontrol(["update", f"NodeName={name}", "State=DRAIN", f"Reason={reason}"])

    def release(self, jobs: Sequence[str]) -> None:
        releases = [shlex.join(["scontrol", "release", some]) for some in id_lists(jobs)]
        if releases:
            self.controller.ask("\n".join([*releases, "true"]), 120)


def renew_gate(controller: Controller) -> None:
    controller.ask(f"scontrol update ReservationName={GATE} EndTime=now+{_GATE_SECONDS} 2>/dev/null; true")
