"""Keeps one cluster's pods in step with Slurm's power states. It runs beside the passes, which can be slow.

It remembers nothing that matters, and does nothing where Slurm or Kubernetes can't be read.
"""

import logging
import math
import shlex
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from reconciler.cluster import placeholders
from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.components.autoscale.moves import Move, Pod, moves_for
from reconciler.components.autoscale.templates import policy_of
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import PodShell
from reconciler.redaction import redact
from reconciler.render import labels
from reconciler.slurm import hostlist, power
from reconciler.slurm.node import OURS, Node
from reconciler.workers.rolling_update import UPDATE
from reconciler.workloads import layout
from reconciler.workloads.stateful_sets import is_outdated, replace_pod

log = logging.getLogger(__name__)
_WOKEN = "slurmcd.io/woken"
# Returns when ring.sh has run, or after so many fifths of a second.
_LISTEN = f"""n=0
while [ ! -e {layout.RUN}/bell ] && [ $n -lt %d ]; do sleep 0.2; n=$((n + 1)); done
rm -f {layout.RUN}/bell"""
_FIFTHS_AT_REST, _FIFTHS_IN_MOTION = 15, 2
_AFTER_TROUBLE_SECONDS = 2
# In case an event is lost.
_RELIST_SECONDS = 60
_MOST_CHARACTERS = 300


@dataclass(frozen=True)
class _Slurm:
    # By the controller's clock.
    now: int
    nodes: dict[str, Node]
    suspended: set[str]


class Scaler:
    def __init__(self, name: str, site: Callable[[], Site], on_change: Callable[[], None]) -> None:
        """`on_change` asks for a pass, which takes new workers in and renews the status."""
        self._name, self._site, self._on_change = name, site, on_change
        self._stopped, self._stirred = threading.Event(), threading.Event()
        self._shell: PodShell | None = None
        self._pods: dict[str, Object] = {}
        self._sets: dict[str, Object] = {}
        self._listed_at = -math.inf
        self._states: dict[str, tuple[frozenset[str], bool]] = {}
        self._complaint = ""
        threading.Thread(target=self._run, name=f"{name}-scaler", daemon=True).start()

    def stir(self) -> None:
        """One of the cluster's objects has changed."""
        self._stirred.set()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        fifths = 0
        while not self._stopped.is_set():
            try:
                fifths = _FIFTHS_IN_MOTION if self._round(fifths) else _FIFTHS_AT_REST
                self._complaint = ""
            except Exception as cause:
                if str(cause) != self._complaint:
                    is_bug = not isinstance(cause, Trouble)
                    log.log(
                        logging.WARNING,
                        "Autoscaling of %s has to wait: %s",
                        self._name,
                        cause,
                        exc_info=is_bug,
                    )
                self._complaint, fifths = str(cause), 0
                self._hang_up()
                self._stopped.wait(_AFTER_TROUBLE_SECONDS)
        self._hang_up()

    def _hang_up(self) -> None:
        if self._shell:
            self._shell.close()
        self._shell = None

    def _round(self, fifths: int) -> bool:
        """Whether a worker is on its way up or down."""
        site = self._site()
        controller = self._controller(site)
        slurm = _look(controller, fifths)
        is_due = self._stirred.is_set() or time.monotonic() > self._listed_at + _RELIST_SECONDS
        # What was listed earlier only tells whether it is worth listing again.
        if is_due or self._moves(slurm):
            self._list(site)
            moves = self._moves(slurm)
        else:
            moves = {}
        states = {
            name: (power.STATES & node.states, power.is_given_up(node)) for name, node in slurm.nodes.items()
        }
        if states != self._states:
            self._states = states
            self._on_change()
        if moves and not self._stopped.is_set():
            self._make(site, controller, slurm, moves)
        return bool(moves) or any(flags - {"POWERED_DOWN"} for flags, _ in states.values())

    def _controller(self, site: Site) -> Controller:
        if self._shell is None:
            running = [pod for pod in site.pods(layout.CONTROLLER) if pods.is_running(pod, layout.CONTROLLER)]
            if not running:
                raise Trouble("slurmctld is not running.")
            self._shell = PodShell(site.kube, running[0], layout.CONTROLLER)
        return Controller(self._shell, f"{layout.RUN}/client.conf")

    def _list(self, site: Site) -> None:
        """The sets come last, so that a pod which has started because autoscaling is off is left alone."""
        self._stirred.clear()
        self._listed_at = -math.inf
        self._pods = {pod["metadata"]["name"]: pod for pod in site.pods(layout.WORKER, placeholders=True)}
        selector = labels.selector(labels.of_component(site.name, layout.WORKER))
        found = site.kube.list("apps/v1", "StatefulSet", site.namespace, labels=selector)
        self._sets = {each["metadata"]["name"]: each for each in found}
        self._listed_at = time.monotonic()

    def _moves(self, slurm: _Slurm) -> dict[str, Move]:
        moves: dict[str, Move] = {}
        for prefix, live in self._sets.items():
            if policy := policy_of(live):
                names = (f"{prefix}-{number}" for number in range(live["spec"]["replicas"]))
                workers = [
                    (slurm.nodes[name], _facts(self._pods.get(name), live))
                    for name in names
                    if name in slurm.nodes
                ]
                moves |= moves_for(workers, policy, slurm.now, slurm.suspended)
        return moves

    def _make(self, site: Site, controller: Controller, slurm: _Slurm, moves: dict[str, Move]) -> None:
        """One that fails does not stop the others."""
        troubles = []
        for name, move in moves.items():
            try:
                if move is Move.START_POD:
                    placeholders.start(site.kube, self._pods[name], {_WOKEN: str(int(time.time()))})
                elif move is Move.DELETE_POD:
                    self._delete(site, controller, slurm.nodes[name])
                else:
                    controller.ask(self._command(site, slurm.nodes[name], move))
            except Trouble as trouble:
                troubles.append(trouble)
        if len(troubles) == len(moves):
            raise troubles[0]

    def _delete(self, site: Site, controller: Controller, node: Node) -> None:
        """The look is older than the list of pods, and a worker that was waking may have a job by now."""
        pod = self._pods[node.name]
        if not placeholders.is_placeholder(pod):
            state = controller.ask(f"scontrol -o show node {shlex.quote(node.name)} | grep -o ' State=[^ ]*'")
            if set(state.strip().removeprefix("State=").split("+")) != node.states:
                return
        replace_pod(site, pod, self._sets[node.name.rpartition("-")[0]])

    def _command(self, site: Site, node: Node, move: Move) -> str:
        def update(state: str, *more: str) -> str:
            return power.update_unless_moved(node, f"State={state}", *more)

        if move in (Move.POWER_UP, Move.POWER_DOWN, Move.RESUME):
            command = update(move.name)
        elif move is Move.DRAIN_UNTIL_RENEWED:
            command = update("DRAIN", f"Reason={OURS}{UPDATE}")
        elif move is Move.DRAIN_AGAIN:
            command = update("DRAIN", f"Reason={node.bare_reason}")
        elif move is Move.DRAIN_AS_GIVEN_UP:
            command = update("DRAIN", f"Reason={self._cause(site, node.name)}")
        else:
            reason = node.bare_reason if "DRAIN" in node.states else self._cause(site, node.name)
            command = update("POWER_DOWN_FORCE", f"Reason={reason}")
        return command

    def _cause(self, site: Site, name: str) -> str:
        pod = self._pods.get(name)
        if pod and pods.is_running(pod, layout.WORKER):
            cause = f"pod {name}: it runs, but its slurmd has not registered"
        else:
            # A Site keeps the first Events that it has read.
            causes = replace(site).causes
            cause = causes.of_pod(pod) if pod else causes.of_absent_pod(name, f"pod {name} was not made")
        # scontrol prints a node on one line, where Key=Value begins another field.
        return power.GIVEN_UP + " ".join(redact(cause).replace("=", " ").split())[:_MOST_CHARACTERS]


def _look(controller: Controller, fifths: int) -> _Slurm:
    now, *suspended = controller.ask(f"{_LISTEN % fifths}\ndate +%s\nsqueue -a -h -t suspended -o %N").split()
    return _Slurm(
        int(now), controller.nodes(), {name for each in suspended for name in hostlist.expand(each)}
    )


def _facts(pod: Object | None, stateful_set: Object) -> Pod | None:
    if pod is None:
        return None
    woken = pods.annotation(pod, _WOKEN)
    return Pod(
        is_placeholder=placeholders.is_placeholder(pod),
        is_leaving=pods.is_leaving(pod),
        is_outdated=is_outdated(pod, stateful_set),
        is_broken=bool(pods.breakdown(pod)),
        seconds_up=time.time() - int(woken) if woken.isdecimal() else 0,
        started=pods.started_at(pod, layout.WORKER),
    )
