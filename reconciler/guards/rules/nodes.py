"""Nodes, their sets, and their places in the topology."""

import re
from collections.abc import Iterator

from reconciler.checks.numbers import integer
from reconciler.findings import Finding, error, first_few, warning
from reconciler.guards.change import Change
from reconciler.guards.hold import OR_APPROVE, Hold, blind, every_partition
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm import conf, hostlist, programs
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.queue import name_jobs
from reconciler.topology.claims import claims_of, labels_decide, possible_claims
from reconciler.topology.loaded import topologies_in, unmet
from reconciler.topology.plan import CONF, YAML


def node_set_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    had = {each.name for each in change.known_before.rendered.workers} if change.known_before else set()
    for name in sorted(had - {each.name for each in change.after.rendered.workers}):
        line = change.old.node_sets.get(name)
        at, what = (line and line.origin) or change.at, f"removes node set {name}"
        if isinstance(snapshot.nodes, Unknown):
            yield blind(what, at, snapshot.nodes)
        elif isinstance(unfinished := snapshot.unfinished, Unknown):
            yield blind(what, at, unfinished)
        else:
            members = {node.name for node in snapshot.nodes.values() if name in node.features}
            if jobs := [
                job
                for job in unfinished
                if members & {*job.nodes, *job.required_nodes} or name in re.split(r"[^\w.-]", job.constraint)
            ]:
                message = f"Node set {name} would be removed while it is needed by {name_jobs(jobs)}."
                fix = f"Wait for them, or set its replicas to 0 first, which drains it; {OR_APPROVE}."
                yield Hold(error("node-set-in-use", at, message, fix), name, jobs)


def script_ahead_of_its_pods(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Every worker gets the new slurm.conf at once, and an old pod may lack the script or what it needs."""
    if not (snapshot.old_workers and change.known_before) or change.goes_back:
        return
    for script in programs.new_beyond_reach(change.known_before.rendered.files, change.after.rendered.files):
        at = script.origin or change.at
        if isinstance(unfinished := snapshot.unfinished, Unknown):
            yield blind(f"gives old workers a new {script.key}", at, unfinished)
        elif jobs := [job for job in unfinished if not snapshot.old_workers.isdisjoint(job.nodes)]:
            message = (
                f"The new {script.key} would also run in pods that have yet to be replaced, "
                f"where it may fail. They run {name_jobs(jobs)}."
            )
            fix = (
                "Push this line once the pods are replaced, or move the script to files/ and name it below "
                "/etc/slurm. With `slurmcd approve`, all the old workers drain at once, and the commit waits."
            )
            yield Hold(error("script-ahead-of-pods", at, message, fix), f"{script.key} {script.path}")


def node_set_emptied(change: Change) -> Iterator[Finding]:
    """It is no hold, since that is how a set is drained."""
    had = change.known_before.rendered.workers if change.known_before and not change.goes_back else []
    serving = {each.name for each in had if each.replicas != 0}
    for each in change.after.rendered.workers:
        if each.replicas == 0 and each.name in serving:
            message = (
                f"Node set {each.name} is left with no worker. New jobs that need it wait or are refused."
            )
            fix = "Nothing, if that is meant. Otherwise raise its replicas."
            yield warning("node-set-emptied", each.origin or change.at, message, fix)


def node_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Those that slurm.conf lists. A dynamic node outlasts any file."""
    if isinstance(snapshot.nodes, Unknown):
        live = _listed(change.old)
    else:
        live = {name for name, node in snapshot.nodes.items() if "DYNAMIC_NORM" not in node.states}
    if (change.known_before and not change.old.nodes) or not (gone := live - _listed(change.new)):
        return
    hosts = hostlist.compress(sorted(gone))
    if isinstance(unfinished := snapshot.unfinished, Unknown):
        yield blind(f"removes {hosts}", change.at, unfinished, every_partition)
    elif jobs := [job for job in unfinished if gone & {*job.nodes, *job.required_nodes}]:
        message = f"{hosts} would be removed while in use by {name_jobs(jobs)}."
        fix = f"Drain the nodes first, {OR_APPROVE}."
        yield Hold(error("node-in-use", change.at, message, fix), hosts, jobs)


def _listed(view: conf.Effective) -> set[str]:
    return {name for line in view.nodes for name in hostlist.expand(line.value)}


def too_few_node_records(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    limit, at = integer(change.new.value("MaxNodeCount")), change.line_of("MaxNodeCount")
    if not isinstance(snapshot.config, Unknown):
        live = integer(snapshot.config.get("MaxNodeCount", ""))
    elif change.had_slurm:
        live = integer(change.old.value("MaxNodeCount"))
    else:
        return
    if not limit or (live and limit >= live):
        return
    if isinstance(snapshot.nodes, Unknown):
        yield blind(f"lowers MaxNodeCount to {limit}", at, snapshot.nodes)
    elif limit < (count := len(snapshot.nodes)):
        message = f"MaxNodeCount would be {limit}, and Slurm has {count} nodes."
        fix = f"Set it to at least {count}, or scale down first."
        yield Hold(error("nodes-exceed-limit", at, message, fix), str(limit))


def topology_unit_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """slurmctld can neither reconfigure nor start while a node names a missing unit."""
    new, old = change.after.rendered, (change.known_before or change.after).rendered
    if labels_decide(new, old):
        return
    file = new.files.get(YAML) or new.files.get(CONF)
    at = (file and file.origin(1)) or change.at
    if isinstance(snapshot.nodes, Unknown):
        if gone := _units_gone(old.files, new.files):
            yield blind(f"removes {first_few(gone, 8)} from the topology", at, snapshot.nodes)
        return
    claims = claims_of(snapshot.nodes)
    for claim in unmet(sorted(claims), topologies_in(new.files)) if claims else ():
        hosts = hostlist.compress(claims[claim])
        message = (
            f"{claim} would be gone from the topology while it is named by {hosts}, which stops slurmctld."
        )
        fix = (
            "Keep it beside the new unit, and remove it once the nodes have moved: by their node set, or "
            f"with `scontrol update NodeName={hosts} Topology=NAME:UNIT`."
        )
        yield Hold(error("topology-unit-in-use", at, message, fix), claim)


def _units_gone(old: SlurmFiles, new: SlurmFiles) -> list[str]:
    """Of all that a node could name, which may be its leaf or the whole path down to it."""
    topologies = topologies_in(new)
    kept = {f"{each.name}:{unit.name}" for each in topologies for unit in each.units}
    above = [
        f"{each.name}:{unit.name}" for each in topologies_in(old) for unit in each.units if unit.children
    ]
    return list(unmet([*possible_claims(old), *(each for each in above if each not in kept)], topologies))
