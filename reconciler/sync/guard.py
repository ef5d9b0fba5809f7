"""The guard step: hold a change that would cost jobs, and let no job slip in between looking and acting."""

from reconciler.cluster.controller import Controller, set_state
from reconciler.findings import Finding, Trouble
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.state.release import Release
from reconciler.sync.hazards import Look, blind_hazards, hazards_in
from reconciler.sync.run import Hold, Run
from reconciler.targets.base import Target

# For each state that takes new jobs, the one that takes none and treats queued jobs alike.
_CLOSED = {"UP": "DRAIN", "DOWN": "INACTIVE"}


def look_for_hazards(
    target: Target,
    new: Rendered,
    active: Rendered | None,
    *,
    first_try_failed: bool = False,
    version: str | None = None,
) -> tuple[list[Finding], dict[str, str]]:
    """The reasons to hold, and the states of the partitions to close if there is none. Writes nothing."""
    origin = target.site.origin
    controller = target.controller()
    try:
        if controller is None:
            raise Trouble("slurmctld is not running.")
        look = Look(controller, target.expected(new, active), active, origin, version)
        found = hazards_in(look) + target.hazards(new, active)
        states = {name: look.partitions[name]["State"] for name in look.partitions_to_fence()}
    except Trouble as trouble:
        if active is not None:
            return blind_hazards(new, active, origin, str(trouble)), {}
        # With nothing of ours ever active, only a controller that someone else started can hold jobs.
        if controller is not None and not first_try_failed:
            raise
        return [], {}
    return found, {name: state for name, state in states.items() if state in _CLOSED}


def guard(run: Run, target: Target, release: Release, active: Rendered | None) -> None:
    new, pending = release.rendered, run.release(run.record.pending)
    images = {each.controller_image for each in (new, active, pending and pending.rendered) if each}
    version = (release.shown or {}).get("SLURM_VERSION") if len(images) > 1 else None
    found, to_close = look_for_hazards(
        target, new, active, first_try_failed=bool(run.record.inventory), version=version
    )
    if run.record.pending == release.digest:
        # It passed while Slurm could be asked, and may itself be why slurmctld is restarting.
        found = [each for each in found if each.id != "jobs-unknown"]
    if not found and to_close and (controller := target.controller()):
        run.record.fenced = to_close | run.record.fenced
        run.save()
        controller.scontrol(*(set_state(name, _CLOSED[state]) for name, state in to_close.items()))
        found, _ = look_for_hazards(target, new, active)
    if found:
        lift_fence(run, target, active)
        raise Hold(*found)


def lift_fence(run: Run, target: Target, loaded: Rendered | None) -> None:
    """A reconfigure does this too, unless ReconfigFlags keeps partition states or none took place."""
    if not run.record.fenced or (controller := target.controller()) is None:
        return
    live = controller.partitions()
    configured = conf.effective(loaded.files).partitions if loaded else {}

    def is_ours(name: str, closed: str) -> bool:
        state = (configured[name].option("State") if name in configured else None) or ""
        return live.get(name, {}).get("State") == closed and state.upper() != closed

    fenced = run.record.fenced.items()
    controller.scontrol(*(set_state(name, was) for name, was in fenced if is_ours(name, _CLOSED[was])))
    run.record.fenced = {}


def closed_by_hand(run: Run, new: Rendered, controller: Controller) -> dict[str, str]:
    """Where the files close a partition, before this change or after it, they decide its state."""
    live = {name: fields["State"] for name, fields in controller.partitions().items()} | run.record.fenced
    closed = {name: state for name, state in live.items() if state != "UP"}
    if not closed:
        return {}
    # Those in memory include one that is being rolled back.
    keys = {run.record.active, run.record.pending, *run.memory.releases}
    earlier = [each.rendered for key in keys if (each := run.release(key))]
    views = [conf.effective(each.files).partitions for each in (new, *earlier)]
    return {
        name: state
        for name, state in closed.items()
        if name in views[0]
        and all((view[name].option("State") or "UP").upper() == "UP" for view in views if name in view)
    }
