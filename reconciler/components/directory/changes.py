"""From the list that a cluster has to the next, so that no fault loses a user and no removal costs a job."""

from collections.abc import Collection
from dataclasses import replace

from reconciler.components.directory.listing import LOCKED, Listing

# One fetch may cost this many users their access, or this share of them if that is more.
_FEW, _SHARE = 5, 0.2


def doubtful_losses(had: Listing, fresh: Listing, *, is_partial: bool) -> list[str]:
    """The users who would lose their entry, every key or every group, if they are too many to believe."""
    users = [user for user in had.users.values() if not user.is_locked]
    were_in, are_in = (
        {name for group in each.groups.values() for name in group.members} for each in (had, fresh)
    )
    lost = sorted(
        user.name
        for user in users
        if (now := fresh.users.get(user.name)) is None
        or now.uid != user.uid
        or (user.keys and not now.keys)
        or (user.name in were_in and user.name not in are_in)
    )
    is_many = len(lost) > max(_FEW, _SHARE * len(users))
    return lost if is_many or is_partial or not fresh.users else []


def next_list(had: Listing, fresh: Listing, idle: Collection[str]) -> Listing:
    """Whoever has left is first locked out, and goes once `idle`: seen since then to have no job.

    Until then nobody else gets that name or uid, and with it those jobs.
    """
    left = {
        name: user
        for name, user in had.users.items()
        if name not in fresh.users or fresh.users[name].uid != user.uid
    }
    uids = {user.uid for user in left.values()}
    users = {name: user for name, user in fresh.users.items() if name not in left and user.uid not in uids}
    locked = {
        name: replace(user, shell=LOCKED, keys=())
        for name, user in left.items()
        if not (user.is_locked and name in idle)
    }
    present, staying, groups = frozenset(users), frozenset(locked), {}
    for name, group in fresh.groups.items():
        # A queued job may need its group to start, or to read its files.
        stay = had.groups[name].members & staying if name in had.groups else frozenset()
        groups[name] = replace(group, members=(group.members & present) | stay)
    return Listing(users | locked, groups)
