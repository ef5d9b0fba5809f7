"""The order of a Slurm upgrade: slurmdbd, slurmctld, the workers, and never back."""

from collections.abc import Iterator

from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import Hold
from reconciler.guards.snapshot import Snapshot
from reconciler.slurm.versions import MOST_APART, can_follow, releases_ahead
from reconciler.state.release import Release


def older_slurmdbd(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """One that was only written may have started, and have converted the database."""
    image, new = change.after.rendered.accounting_image, change.after.slurm_of_slurmdbd or change.after.slurm
    for other in filter(None, (change.known_before, *change.ours)):
        was = other.slurm_of_slurmdbd or other.slurm
        if not image or other.rendered.accounting_image in (None, image):
            continue
        ahead = releases_ahead(was, new)
        if change.goes_back if ahead is None else ahead > 0:
            way = f"from {was or 'its image'} to {new or image}"
            message = (
                f"slurmdbd would go back {way}, which can't read a database that the newer one has converted."
            )
            fix = "Keep the newer image. To go back, restore the backup from before the upgrade."
            yield Hold(error("slurm-downgrade", change.at, message, fix), f"slurmdbd {new}")
            return


def out_of_order(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    before, after = change.known_before, change.after
    # A controller that goes back has a hold of its own.
    if not before or (releases_ahead(before.slurm_of_slurmctld, after.slurm_of_slurmctld) or 0) > 0:
        return
    faults = [each for each in _misfits(after) if each not in _misfits(before)]
    for name, was, new in (
        ("slurmdbd", before.slurm_of_slurmdbd, after.slurm_of_slurmdbd),
        ("slurmctld", before.slurm_of_slurmctld, after.slurm_of_slurmctld),
    ):
        if (releases_ahead(new, was) or 0) > MOST_APART:
            faults.append(f"{name} would go from {was} to {new}, and can't read what the old one has saved")
    fix = f"Upgrade slurmdbd first, then slurmctld, then the workers, each by at most {MOST_APART} releases."
    for fault in faults if not change.goes_back else ():
        yield Hold(error("upgrade-order", change.at, f"{fault}.", fix), fault)


def _misfits(release: Release) -> list[str]:
    slurmdbd, slurmctld = ("slurmdbd", release.slurm_of_slurmdbd), ("slurmctld", release.slurm_of_slurmctld)
    workers = [
        (f"the workers of {each.name}", release.slurm_in(each.image)) for each in release.rendered.workers
    ]
    pairs = [(slurmdbd, slurmctld), *((slurmctld, each) for each in workers)]
    # Their commands reach slurmdbd too. One that is ahead of it is ahead of slurmctld, and named for that.
    pairs += [(slurmdbd, each) for each in workers if can_follow(slurmctld[1], each[1])] * can_follow(
        slurmdbd[1], slurmctld[1]
    )
    return [
        f"{server} {version[:5]} can't serve {client} on {theirs[:5]}"
        for (server, version), (client, theirs) in pairs
        if not can_follow(version, theirs)
    ]
