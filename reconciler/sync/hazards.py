"""Changes that Slurm takes with exit 0 and that cost jobs or data. Each rule is one function."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from reconciler.checks.numbers import integer
from reconciler.cluster.controller import Controller, Job, Node, name_jobs
from reconciler.findings import Finding, Origin, error
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf, hostlist
from reconciler.targets.topology import units_in_use

_APPROVE = "or accept the loss with `slurmcd approve`"
_DEFAULT_MAX_JOBS = 10000
# Slurm can't carry jobs across a change of these. Each has Slurm's default.
_UNSAFE_UNDER_JOBS = {
    "AuthType": "auth/munge",
    "CredType": "cred/munge",
    "ProctrackType": "proctrack/cgroup",
    "SelectType": "select/cons_tres",
    "SwitchType": "switch/none",
}
_HOLDS_THE_STATE = {"ClusterName": "", "StateSaveLocation": "/var/spool"}


@dataclass
class Look:
    """One look at the live cluster beside the change. Each thing is read once, if a rule needs it."""

    controller: Controller
    new: Rendered
    active: Rendered | None
    fallback: Origin
    # Of the Slurm in the new controller's image, where preflight has seen it.
    version: str | None = None

    @cached_property
    def wanted(self) -> conf.Effective:
        return conf.effective(self.new.files)

    @cached_property
    def config(self) -> dict[str, str]:
        return self.controller.config()

    @cached_property
    def partitions(self) -> dict[str, dict[str, str]]:
        return self.controller.partitions()

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return self.controller.nodes()

    @cached_property
    def jobs(self) -> list[Job]:
        return self.controller.jobs()

    @property
    def unfinished(self) -> list[Job]:
        return [job for job in self.jobs if not job.ended]

    def at(self, key: str) -> Origin:
        line = self.wanted.get(key)
        return (line and line.origin) or self.fallback

    def where_it_was(self, name: str) -> Origin:
        """The line that defined a partition or node set before this commit."""
        view = conf.effective(self.active.files if self.active else {})
        line = view.node_sets.get(name) or view.partitions.get(name)
        return (line and line.origin) or self.fallback

    @property
    def removed_partitions(self) -> list[str]:
        """Those made with scontrol too, which any reconfigure removes."""
        return [name for name in self.partitions if name not in self.wanted.partitions]

    @property
    def removed_sets(self) -> list[str]:
        old = {each.name for each in self.active.workers} if self.active else set()
        return sorted(old - {each.name for each in self.new.workers})

    @property
    def max_jobs(self) -> int:
        return integer(self.wanted.value("MaxJobCount")) or _DEFAULT_MAX_JOBS

    @property
    def lowers_max_jobs(self) -> bool:
        return self.max_jobs < int(self.config["MaxJobCount"])

    def changed(self, defaults: dict[str, str]) -> Iterator[tuple[str, str, str]]:
        for key, default in defaults.items():
            live = self.config.get(key, "(null)").replace("(null)", default)
            new = self.wanted.value(key, default)
            if _plain(key, live) != _plain(key, new):
                yield key, live, new

    def partitions_to_fence(self) -> list[str]:
        """Those in which a job submitted from now on would be lost."""
        everywhere = self.lowers_max_jobs or any(self.changed(_UNSAFE_UNDER_JOBS))
        return list(self.partitions) if everywhere else self.removed_partitions


def _plain(key: str, value: str) -> str:
    # A plugin may be named with or without its kind, and Slurm lower-cases the cluster's name.
    return value.rstrip("/") if key == "StateSaveLocation" else value.rpartition("/")[2].lower()


def _partition_removed(look: Look) -> Iterator[Finding]:
    for name in look.removed_partitions:
        if jobs := [job for job in look.jobs if name in job.partitions]:
            message = f"Partition {name} would be removed, and with it {name_jobs(jobs)}."
            fix = f"Keep the partition until its jobs have ended and MinJobAge has passed, {_APPROVE}."
            yield error("partition-in-use", look.where_it_was(name), message, fix)


def _node_set_removed(look: Look) -> Iterator[Finding]:
    for name in look.removed_sets:
        nodes = {node.name for node in look.nodes.values() if name in node.features}
        if jobs := [
            job
            for job in look.unfinished
            if nodes & {*job.nodes, *job.required_nodes} or name in re.split(r"[^\w.-]", job.constraint)
        ]:
            message = f"Node set {name} would be removed while it is needed by {name_jobs(jobs)}."
            fix = f"Wait for them, or set its replicas to 0 first, which drains it; {_APPROVE}."
            yield error("node-set-in-use", look.where_it_was(name), message, fix)


def _node_removed(look: Look) -> Iterator[Finding]:
    had_static_nodes = look.active is None or conf.effective(look.active.files).nodes
    if not had_static_nodes:
        return
    kept = {name for line in look.wanted.nodes for name in hostlist.expand(line.value)}
    gone = {name for name, node in look.nodes.items() if "DYNAMIC_NORM" not in node.states} - kept
    if gone and (jobs := [job for job in look.unfinished if gone & {*job.nodes, *job.required_nodes}]):
        message = f"{hostlist.compress(sorted(gone))} would be removed under {name_jobs(jobs)}."
        yield error("node-in-use", look.fallback, message, f"Drain the nodes first, {_APPROVE}.")


def _too_few_job_records(look: Look) -> Iterator[Finding]:
    # Slurm 24.11 loses a job even when the queue is exactly as long as the limit.
    if look.lowers_max_jobs and (count := look.controller.job_records()) >= look.max_jobs:
        message = (
            f"MaxJobCount would be {look.max_jobs}, and Slurm holds {count} jobs, so it would forget some of "
            f"{name_jobs(look.jobs[::-1])}."
        )
        fix = f"Set it above {count}, or wait for the queue to shorten, {_APPROVE}."
        yield error("queue-exceeds-limit", look.at("MaxJobCount"), message, fix)


def _too_few_node_records(look: Look) -> Iterator[Finding]:
    limit, live = integer(look.wanted.value("MaxNodeCount")), look.config.get("MaxNodeCount", "")
    if limit and live.isdigit() and limit < int(live) and limit < len(look.nodes):
        message = f"MaxNodeCount would be {limit}, and Slurm has {len(look.nodes)} nodes."
        fix = f"Set it to at least {len(look.nodes)}, or scale down first."
        yield error("nodes-exceed-limit", look.at("MaxNodeCount"), message, fix)


def _state_left_behind(look: Look) -> Iterator[Finding]:
    for key, live, new in look.changed(_HOLDS_THE_STATE):
        jobs = f"{name_jobs(look.unfinished)}, " if look.unfinished else ""
        message = (
            f"{key} would go from {live} to {new}, at the risk of {jobs}job ids, reservations and drains."
        )
        yield error("state-left-behind", look.at(key), message, f"Keep {live}, {_APPROVE}.")


def _older_slurm(look: Look) -> Iterator[Finding]:
    live = look.config.get("SLURM_VERSION", "")
    if look.version and look.version.split(".")[:2] < live.split(".")[:2]:
        message = f"Slurm would go back from {live} to {look.version}, which can't read the saved state."
        fix = "Keep the newer image. To start afresh, also set a new StateSaveLocation, and approve that."
        yield error("slurm-downgrade", look.fallback, message, fix)


def _unsafe_under_jobs(look: Look) -> Iterator[Finding]:
    for key, live, new in look.changed(_UNSAFE_UNDER_JOBS):
        if look.unfinished:
            message = f"{key} would go from {live} to {new} under {name_jobs(look.unfinished)}."
            fix = f"It goes ahead once the queue is empty; wait for that, {_APPROVE}."
            yield error("unsafe-under-jobs", look.at(key), message, fix)


def _topology_unit_removed(look: Look) -> Iterator[Finding]:
    return units_in_use(look.nodes, look.new, look.active, look.fallback)


RULES: list[Callable[[Look], Iterator[Finding]]] = [
    _partition_removed,
    _node_set_removed,
    _node_removed,
    _too_few_job_records,
    _too_few_node_records,
    _state_left_behind,
    _older_slurm,
    _unsafe_under_jobs,
    _topology_unit_removed,
]


def hazards_in(look: Look) -> list[Finding]:
    return [finding for rule in RULES for finding in rule(look)]


def blind_hazards(new: Rendered, active: Rendered, at: Origin, why: str) -> list[Finding]:
    """With no controller to ask, anything that some rule would ask about is held. A plain fix still goes."""
    before, after = conf.effective(active.files), conf.effective(new.files)

    def limit(view: conf.Effective) -> int:
        return integer(view.value("MaxJobCount")) or _DEFAULT_MAX_JOBS

    def static_nodes(view: conf.Effective) -> set[str]:
        return {name for line in view.nodes for name in hostlist.expand(line.value)}

    risks = [f"removes partition {name}" for name in before.partitions if name not in after.partitions]
    risks += [f"removes node set {name}" for name in before.node_sets if name not in after.node_sets]
    risks += ["removes nodes"] if static_nodes(before) - static_nodes(after) else []
    risks += ["lowers MaxJobCount"] if limit(after) < limit(before) else []
    keys = [*_HOLDS_THE_STATE, *_UNSAFE_UNDER_JOBS]
    risks += [f"changes {key}" for key in keys if before.value(key) != after.value(key)]
    if not risks:
        return []
    message = f"This {' and '.join(risks)}, and Slurm can't be asked which jobs that would cost. {why}"
    return [error("jobs-unknown", at, message, f"Bring slurmctld back first, {_APPROVE}.")]
