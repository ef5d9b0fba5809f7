"""The order in which the daemon's gate lets a change through."""

from dataclasses import replace

from reconciler.plan.model import Diff, Turn
from reconciler.plan.settings import window_text
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.policy import stages


def turn_of(diff: Diff, spec: ClusterSpec | None) -> Turn:
    """With all of its upstreams, of which `in_stages` keeps those that change."""
    if spec is None or diff.errors:
        # It goes nowhere, and its `after` may be a cycle.
        return Turn(name=diff.name, is_stopped=True)
    policy = spec.policy
    waits = bool(policy.windows and (diff.restarts or (spec.target == "helm" and diff.unknown)))
    return Turn(
        name=diff.name,
        after=tuple(sorted(policy.after)),
        soak=policy.soak,
        smoke=bool(spec.smoke),
        window="no" if not waits else "yes" if diff.restarts else "maybe",
        windows=tuple(map(window_text, policy.windows)) if waits else (),
        is_stopped=diff.is_stopped,
    )


def in_stages(turns: list[Turn]) -> list[Turn]:
    """A cluster waits only for an upstream that the change reaches too."""
    by_name = {each.name: each for each in turns}
    waits_for = {name: tuple(up for up in each.after if up in by_name) for name, each in by_name.items()}
    awaited = {up for some in waits_for.values() for up in some}
    for name, stage in stages(waits_for).items():
        turn, after = by_name[name], waits_for[name]
        by_name[name] = replace(
            turn,
            stage=1 + stage,
            after=after,
            passes=tuple(each for each in turn.after if each not in after),
            soak=turn.soak if after else 0,
            smoke=turn.smoke and name in awaited,
        )
    return sorted(by_name.values(), key=lambda each: (each.stage, each.name))
