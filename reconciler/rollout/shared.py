"""Which of a cluster's changes an upstream has to prove, and at which commits it is trying them.

This goes by entries, and not by commits, so that no later commit can carry one past: not one that mends only
the upstream, nor one that moves or copies the change.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from reconciler.rollout.commits import Bits, Change, CommitChange, commits_by_value, has
from reconciler.spec.entries import Entries


@dataclass(frozen=True)
class Shared:
    """Changed entries that have one fate."""

    # The commits at which the cluster has them, the upstream tries them, and the upstream changes their keys.
    ours: Bits
    tried: Bits
    touched: Bits
    # The head has the value from before them again.
    is_taken_back: bool
    # Another upstream has them at the head, and they have not failed on this one.
    is_tried_elsewhere: bool
    keys: list[str] = field(default_factory=list, compare=False)


def shared_changes(
    commits: Sequence[CommitChange], upstream: str, at_first: Entries, failed: Collection[str]
) -> list[Shared]:
    """`at_first` are the upstream's entries at the cluster's position, and `failed` have failed there."""
    sides, everywhere = [each.theirs[upstream] for each in commits], (1 << len(commits)) - 1
    ours, theirs = commits_by_value([each.ours for each in commits]), commits_by_value(sides)
    given = {(key, new) for side in sides for key, (_, new) in side.change.items()}
    others = [
        {key: new for each in commits for key, (_, new) in each.theirs[name].change.items()}
        for name in commits[0].theirs.keys() - {upstream}
    ]
    unproven, replaces_a_failure = {*failed}, False
    touched: dict[str, Bits] = defaultdict(int)
    for number, side in enumerate(sides):
        for key in side.change:
            touched[key] |= 1 << number

    def tried_at(
        number: int, key: str, entry: str | None, company: Change | None, is_shared: bool
    ) -> Bits | None:
        """None if the change is the cluster's own."""
        values = theirs.get(key) or {at_first.get(key): everywhere}
        # The upstream gets the very same; or had it first, and now it has moved into a base.
        if (key, entry) in given or (is_shared and has(values.get(entry, 0), number)):
            return values[entry]
        # It has failed there, and is now committed for this cluster alone; or it takes the place of one that
        # has, in a base, out of the upstream's sight.
        if entry in failed or (entry and is_shared and replaces_a_failure):
            return 0
        if company is None:
            return None
        # The commit gives the upstream its own value for that key, which stands in for this one. In a commit
        # that is all new, as after a force-push, that would be every key in which the two differ.
        if key in company and (commits[number - 1].revision or company[key][1] in failed):
            return values[company[key][1]]
        # The commit changes something else there, and is tried as a whole.
        return ours[key][entry]

    found: dict[Shared, Shared] = {}
    # What the upstream gets with this commit, or with those since the cluster could last be read.
    company, is_shared = None, False
    for number, (commit, side) in enumerate(zip(commits, sides, strict=True)):
        is_shared |= commit.ours.is_shared
        # Nothing says which bases an unreadable upstream has.
        if side.is_touched or (commit.ours.is_shared and not side.spec):
            company = {**(company or {}), **side.change}
        replaces_a_failure = any(
            old in unproven and not has(ours[key][old], 0) for key, (old, _) in commit.ours.change.items()
        )
        for key, (_, entry) in commit.ours.change.items():
            before, unchanged_at = next(iter(ours[key].items()))
            if entry != before and (tried := tried_at(number, key, entry, company, is_shared)) is not None:
                unproven |= {entry} if entry and not tried else set()
                elsewhere = (
                    bool(tried) and entry not in failed and any(each.get(key, "") == entry for each in others)
                )
                shared = Shared(
                    ours[key][entry], tried, touched[key], has(unchanged_at, len(commits) - 1), elsewhere
                )
                found.setdefault(shared, shared).keys.append(key)
        if commit.ours.spec:
            company, is_shared = None, False
    return [*found]
