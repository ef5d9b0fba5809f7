"""All the rules, less what was approved."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from reconciler.findings import Finding
from reconciler.guards.change import Change
from reconciler.guards.hold import Hold
from reconciler.guards.rules import (
    accounting,
    cluster,
    judged,
    limits,
    namespaces,
    nodes,
    objects,
    operators,
    partitions,
    running,
    settings,
    upgrades,
)
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm.queue import name_jobs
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
    upgrades.older_slurmdbd,
    upgrades.out_of_order,
    cluster.nothing_to_compare,
    nodes.node_set_removed,
    nodes.script_ahead_of_its_pods,
    namespaces.changed_under_jobs,
    accounting.user_removed,
    accounting.entry_removed,
    limits.limit_lowered,
    limits.group_barred,
    running.grace_shortened,
    running.no_time_given,
    running.fewer_tasks_allowed,
    running.address_space_limited,
    running.memory_enforced,
    judged.trial_failed,
    objects.volume_removed,
    objects.render_shrank,
    objects.workers_undrained,
    objects.adoption_upgrades,
    operators.hand_written_lines,
    operators.controller_would_restart,
    operators.owned_by_another_tool,
    operators.adoption_restarts,
    operators.suspended_jobs_unseen,
    operators.login_in_use,
    operators.state_lost,
)
RULES = (*_AT_A_RECONFIGURE, *_ALWAYS)


def decide(change: Change, snapshot: Snapshot, approved: Sequence[Hazard] = ()) -> list[Hold]:
    """Every reason to hold the change that no approval covers."""
    if snapshot.operators_lines:
        change = change.with_lines(snapshot.operators_lines)
    holds = [hold for rule in (RULES if change.reconfigures else _ALWAYS) for hold in rule(change, snapshot)]
    holds += judged.replay_harms(change, snapshot, tuple(holds))
    return [standing for hold in holds if (standing := _less(approved, hold))]


def cautions(change: Change, snapshot: Snapshot) -> list[Finding]:
    """Warnings about what keeps new jobs out, and is taken as meant."""
    return [*limits.submissions_stopped(change, snapshot), *nodes.node_set_emptied(change)]


def may_finish_blind(snapshot: Snapshot) -> bool:
    """A half-written change has passed once, and may itself be why Slurm can't be asked.

    So it goes on to bring Slurm back, unless Slurm is up or its writes would stop workers.
    """
    lacks_only_the_queue = isinstance(snapshot.jobs, Unknown) and not isinstance(snapshot.partitions, Unknown)
    return not (lacks_only_the_queue or snapshot.undrained or snapshot.left_to_operator)


def _less(approved: Sequence[Hazard], hold: Hold) -> Hold | None:
    if (jobs := hold.unapproved_jobs(approved)) is None:
        return hold
    if not jobs:
        return None
    fix = (
        f"The approval did not cover {name_jobs(jobs)}. Approve again; to keep other jobs out until then, "
        "run `scontrol update PartitionName=NAME State=INACTIVE`."
    )
    return replace(hold, finding=replace(hold.finding, fix=fix))
