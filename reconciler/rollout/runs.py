"""Keeping count of what a cluster has run, and for how long it was seen to be well with each."""

from reconciler.state.health import Health
from reconciler.state.rollout import Rollout, Run

# A rollback may go to one of the first many. The others are for a soak that is longer than commits are apart.
_RECENT, _MOST = 10, 100


def past_of(rollout: Rollout) -> set[str]:
    """The specs to which going back is a rollback."""
    return {run.spec for run in rollout.runs[-_RECENT:] if not run.is_withdrawn and run.smoke != "failed"}


def complaint_about(health: Health | None) -> str:
    """It finishes "staging, which ...". A few sick workers are no reason to stop a fleet."""
    if health and "down" in (health.controller, health.database):
        return f"is not healthy ({health})"
    if health and 2 * health.nodes.get("up", 0) < sum(health.nodes.values()):
        return f"has more than half of its nodes out of service ({health})"
    return ""


def start_over(rollout: Rollout) -> None:
    """A soak must be unbroken."""
    for run in rollout.runs:
        run.start = run.end = 0.0


def note_running(rollout: Rollout, run: Run, seconds: float, longest_soak: int | None) -> None:
    """The cluster is well with that run. `seconds` is for how long it has been so since the last look.

    `longest_soak` is None if no cluster comes after it.
    """
    runs = rollout.runs
    if runs and (runs[-1].spec, runs[-1].base) == (run.spec, run.base):
        # Past that it counts for nobody, and an idle cluster's record is left alone.
        runs[-1].end = round(runs[-1].end + (seconds if is_soaking(rollout, longest_soak or 0) else 0), 3)
        return
    earlier = [number for number, each in enumerate(runs) if each.spec == run.spec and not each.is_withdrawn]
    for each in runs[earlier[-1] + 1 :] if earlier else ():
        each.is_withdrawn = True
    # The time between goes to what both have, and not to what this one has replaced.
    now = round(runs[-1].end + seconds, 3) if runs else 0.0
    runs.append(run.model_copy(update={"start": now, "end": now}))
    rollout.smoke_note = ""
    _thin(runs, _RECENT if longest_soak is None else _MOST)


def is_soaking(rollout: Rollout, longest_soak: int) -> bool:
    return bool(rollout.runs) and rollout.runs[-1].end - rollout.runs[-1].start < longest_soak


def _thin(runs: list[Run], most: int) -> None:
    """The older, the further apart. Those that have passed last longest, as a late stage may need them."""

    def worth(number: int) -> tuple[bool, float]:
        gap, age = runs[number + 1].start - runs[number].start, runs[-1].end - runs[number].start
        return runs[number].has_passed, gap / (age + 1)

    while len(runs) > most:
        del runs[min(range(len(runs) - _RECENT), key=worth)]
