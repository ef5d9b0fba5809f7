"""What the Pod scheduler adds to Slurm's files. It changes no pod."""

from collections.abc import Sequence
from dataclasses import asdict

from reconciler.components.feature import Feature, script_of, seconds_allowed
from reconciler.components.scheduler.policy import NAME, OWNERS, Policy, policy_in
from reconciler.findings import Finding, did_you_mean, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.people import People
from reconciler.render.quantity import amount_of
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_RING, _EPILOG = "slurmcd/scheduler/ring.sh", "slurmcd/scheduler/epilog.sh"
# Beyond KillWait: time for a standby to take over, and for kubelet to say that a Pod has gone.
_SPARE_SECONDS = 30


class Scheduler(Feature):
    name = NAME

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self._at = spec.given.at("scheduler.enabled").origin or spec.origin
        # Only then does a job's reason say when the prolog is over, on each of its nodes.
        self.options = [("PrologFlags", "Alloc")]
        self.hooks = {"PrologSlurmctld": _RING, "EpilogSlurmctld": _RING, "Epilog": _EPILOG}
        self._check_controller()
        for each in sets:
            self._check_room(each)

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        return spec.given.get("scheduler") if spec.given.at("scheduler.enabled").data is True else None

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        written = view.value("KillWait")
        kill_wait = int(written) if written.isdecimal() and len(written) < 6 else Policy.kill_wait
        policy = policy_in(self.spec, kill_wait, self._at, self.findings)
        self.details = asdict(policy)
        if kill_wait <= policy.offset:
            line = view.get("KillWait")
            message = f"KillWait={kill_wait} leaves Pods no grace period, so every Pod would be refused."
            fix = f"Make it longer than the scheduler's terminationOffset, which is {policy.offset} s."
            self.findings.append(error("bad-scheduler", (line and line.origin) or self._at, message, fix))
        self._check_preemption(view)
        seconds = seconds_allowed(view, "Epilog", kill_wait + _SPARE_SECONDS)
        epilog = script_of(__package__, "epilog.sh").text.replace("@SECONDS@", str(seconds))
        self.files = {_RING: script_of(__package__, "ring.sh"), _EPILOG: SlurmFile(epilog)}

    def _check_preemption(self, view: Effective) -> None:
        modes = [(line, line.value) for line in filter(None, [view.get("PreemptMode")])]
        modes += [(line, line.option("PreemptMode") or "") for line in view.partitions.values()]
        for line in [line for line, mode in modes if "suspend" in mode.lower()][:1]:
            message = "A Pod can't be suspended. It is deleted, and its preemptor starts before it has gone."
            fix = "Keep Pods in partitions that are preempted by REQUEUE or CANCEL."
            self.findings.append(warning("pods-suspended", line.origin or self._at, message, fix))

    def _check_controller(self) -> None:
        for context in ("securityContext", "podSecurityContext"):
            if (user := self.spec.given.get("controller", context, "runAsUser")).data:
                message = "The Pod scheduler submits each job as its owner, which only root can do."
                fix = "Remove runAsUser. slurmctld itself still runs as slurm."
                self.findings.append(error("bad-scheduler", user.origin or self._at, message, fix))

    def _check_room(self, node_set: NodeSet) -> None:
        """kubelet counts a worker's requests, used or not. A limit stands for a missing request."""
        requests, limits = (node_set.values.get("resources", key) for key in ("requests", "limits"))
        for name in ("cpu", "memory"):
            limit, request = limits.get(name), requests.get(name)
            request = limit if request.is_null else request
            if (most := amount_of(limit)) and (amount_of(request) or 0) >= most:
                message = (
                    f"The workers of {node_set.name} request all the {name} that they offer, so kubelet has "
                    "room for a Pod only in what their Nodes have beyond that."
                )
                fix = "Lower the set's resources.requests, and keep its limits."
                self.findings.append(
                    warning("no-room-for-pods", request.origin or node_set.origin, message, fix)
                )
                return


def owner_findings(spec: ClusterSpec, people: People) -> list[Finding]:
    owners = spec.settings.get(OWNERS)
    if not (owners.entries and owners.origin):
        return []
    if not Scheduler.asked_by(spec):
        message = "podOwners has no effect, since the Pod scheduler is off."
        return [warning("no-effect", owners.origin, message, "Set scheduler.enabled: true in the values.")]
    known = {"root", *(user.name for user in people.users)}
    return [
        warning(
            "unknown-pod-owner",
            user.origin or owners.origin,
            f"No user {user.text[:64]!r} is declared, so unless the image has one, its Pods will be refused.",
            did_you_mean(user.text, known, "Add it under users."),
        )
        for each in (() if people.has_directory else owners.entries.values())
        for user in each.get("users").elements
        if user.text not in known
    ]
