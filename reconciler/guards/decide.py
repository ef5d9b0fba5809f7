"""All the rules, less what was approved."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from reconciler.guards.change import Change
from reconciler.guards.hold import Hold
from reconciler.guards.rules import accounting, cluster, nodes, objects, operators, partitions, settings
from reconciler.guards.snapshot import Snapshot
from reconciler.state.record import Hazard

Rule = Callable[[Change, Snapshot], Iterator[Hold]]

# These compare the files with the live Slurm, so they may hold a reconfigure even of unchanged files.
_AT_A_RECONFIGURE: tuple[Rule, ...] = (
    partitions.partition_removed,
    nodes.node_removed,
    nodes.too_few_node_records,
    nodes.topology_unit_removed,
    settings.too_few_job_records,
    settings.state_left_behind,
    settings.unsafe_under_jobs,
    accounting.qos_missing,
)
_ALWAYS: tuple[Rule, ...] = (
    cluster.cluster_removed,
    cluster.target_changed,
    cluster.upgrade_unready,
    cluster.older_slurm,
    cluster.nothing_to_compare,
    nodes.node_set_removed,
    accounting.user_removed,
    accounting.entry_removed,
    objects.volume_removed,
    objects.render_shrank,
    objects.workers_undrained,
    objects.adoption_upgrades,
    operators.hand_written_lines,
    operators.controller_would_restart,
)
RULES = (*_AT_A_RECONFIGURE, *_ALWAYS)


def decide(change: Change, snapshot: Snapshot, approved: Sequence[Hazard] = ()) -> list[Hold]:
    """Every reason to hold the change that no approval covers."""
    if snapshot.operators_lines:
        change = change.with_lines(snapshot.operators_lines)
    holds = [hold for rule in (RULES if change.reconfigures else _ALWAYS) for hold in rule(change, snapshot)]
    return [
        _overtaken(hold) if any(each.is_about(hold.hazard) for each in approved) else hold
        for hold in holds
        if not any(each.covers(hold.hazard) for each in approved)
    ]


def _overtaken(hold: Hold) -> Hold:
    fix = (
        f"Job {hold.hazard.newest_job} came after the approval. Approve again; to keep new jobs out until "
        "then, run `scontrol update PartitionName=NAME State=DRAIN`."
    )
    return replace(hold, finding=replace(hold.finding, fix=fix))
