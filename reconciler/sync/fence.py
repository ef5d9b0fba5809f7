"""Closing partitions, so that no job slips in between the guards' last look and the write."""

from collections.abc import Mapping

from reconciler.cluster.controller import Controller, set_state
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.sync.context import Context

# For each state that takes new jobs, the one that takes none and treats queued jobs alike.
_CLOSED = {"UP": "DRAIN", "DOWN": "INACTIVE"}


def close(context: Context, controller: Controller, states: Mapping[str, str]) -> bool:
    """`states` are those that the partitions have now. Returns whether any was open."""
    still_open = {name: state for name, state in states.items() if state in _CLOSED}
    if still_open:
        context.record.fenced = still_open | context.record.fenced
        context.save()
        controller.scontrol(*(set_state(name, _CLOSED[state]) for name, state in still_open.items()))
    return bool(still_open)


def lift(context: Context, controller: Controller | None, loaded: Rendered | None) -> None:
    """A reconfigure does this too, unless ReconfigFlags keeps partition states or none took place."""
    if not context.record.fenced or controller is None:
        return
    live = controller.partitions()
    configured = conf.effective(loaded.files).partitions if loaded else {}

    def is_ours(name: str, closed: str) -> bool:
        state = (configured[name].option("State") if name in configured else None) or ""
        return live.get(name, {}).get("State") == closed and state.upper() != closed

    fenced = context.record.fenced.items()
    controller.scontrol(*(set_state(name, was) for name, was in fenced if is_ours(name, _CLOSED[was])))
    context.record.fenced = {}


def closed_by_hand(context: Context, controller: Controller, new: Rendered) -> dict[str, str]:
    """Where the files close a partition, before this change or after it, they decide its state."""
    record = context.record
    live = {name: fields["State"] for name, fields in controller.recent_partitions().items()} | record.fenced
    closed = {name: state for name, state in live.items() if state != "UP"}
    if not closed:
        return {}
    # Those in memory include one that is being rolled back.
    keys = {record.active, record.pending, *context.memory.releases}
    earlier = [each.rendered for key in keys if (each := context.release(key))]
    views = [conf.effective(each.files).partitions for each in (new, *earlier)]
    return {
        name: state
        for name, state in closed.items()
        if name in views[0]
        and all((view[name].option("State") or "UP").upper() == "UP" for view in views if name in view)
    }
