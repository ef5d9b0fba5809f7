"""The cluster as a whole: its being there, its target, and its releases of SUNK and Slurm."""

from collections.abc import Iterator

from reconciler.findings import Origin, error, first_few
from reconciler.guards.change import Change
from reconciler.guards.hold import OR_APPROVE, Hold, blind, every_partition
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm.queue import name_jobs
from reconciler.state.release import Release


def cluster_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """A commit alone never does it: a folder goes missing by mistake too easily."""
    if change.removal:
        fix = "Put it back, or confirm with `slurmcd approve`. Jobs finish first; volumes and keys stay."
        yield _ends_the_cluster("cluster-removed", change.removal, fix, change.at, snapshot)


def target_changed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    before, after = change.known_before, change.after
    if before and before.target != after.target and not change.goes_back:
        what = f"The target would go from {before.target} to {after.target}, which replaces the cluster"
        fix = "Put the old target back, or confirm with `slurmcd approve`."
        yield _ends_the_cluster("target-changed", what, fix, change.target_at or change.at, snapshot)


def _ends_the_cluster(id: str, what: str, fix: str, at: Origin, snapshot: Snapshot) -> Hold:
    if isinstance(jobs := snapshot.unfinished, Unknown):
        message = f"{what}. Slurm can't be asked which jobs it holds. {jobs.why}"
        return Hold(error(id, at, message, fix), "", (), every_partition)
    message = f"{what}. It holds {name_jobs(jobs)}." if jobs else f"{what}."
    return Hold(error(id, at, message, fix), "", jobs, every_partition)


def upgrade_unready(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    return (Hold(each, f"{each.file}: {each.message}") for each in change.upgrade_errors)


def older_slurm(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    before, after = change.known_before, change.after
    if before is None or all(_runs(each) == _runs(after) for each in (before, *change.ours)):
        return
    config, new = snapshot.config, _version(after)
    live = _version(before) if isinstance(config, Unknown) else config.get("SLURM_VERSION", "")
    # A chart's image is not known, and neither is the Slurm of a release stored in the first format.
    was, will_be = (each.rendered.controller_image or each.sunk for each in (before, after))
    if isinstance(config, Unknown) and not live and was != will_be:
        yield blind("changes the controller's image", change.at, config)
    elif new and new.split(".")[:2] < live.split(".")[:2]:
        message = f"Slurm would go back from {live} to {new}, which can't read the saved state."
        fix = "Keep the newer image. To start afresh, also set a new StateSaveLocation, and approve that."
        yield Hold(error("slurm-downgrade", change.at, message, fix), new)


def _runs(release: Release) -> str:
    return release.rendered.controller_image or release.slurm


def _version(release: Release) -> str:
    """As preflight saw it, or else as the spec says."""
    return (release.shown or {}).get("SLURM_VERSION") or release.slurm


def nothing_to_compare(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """With what ran before unknown, the other rules can't tell what a change takes away."""
    if not isinstance(change.before, Unknown):
        return
    if altered := [each.ref for each in change.writes if each.alters]:
        message = (
            f"This changes {first_few(altered, 4)}, and what runs now can't be read, so neither can what "
            f"it would cost. {change.before.why}"
        )
        fix = f"Push the revision that is running first, or bring slurmctld back, {OR_APPROVE}."
        yield Hold(error("jobs-unknown", change.at, message, fix), "what runs now")
