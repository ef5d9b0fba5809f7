"""After a rollback: probing the files from before the change, to see whether it was to blame at all."""

from collections import Counter

from reconciler.probe.look import Look
from reconciler.state.watch import Excuse, Watch

# For a node that has just been resumed to answer, and to be done with its last job.
_READY_SECONDS = 20


def control_for(failed: Watch, look: Look) -> Watch:
    """Two nodes of each set that has failed. A change that has been excused once gets none."""
    broken = [] if failed.excuse else sorted(failed.failed.keys() & look.nodes.keys() - failed.closed.keys())
    sets, spare = sorted({look.set_of[name] for name in broken}), []
    for name in sets:
        own = [each for each in broken if look.set_of[each] == name]
        idle = [each for each in look.usable if look.set_of[each] == name and look.is_idle(each)]
        # Nodes that it never touched come first, since it may have left its own broken.
        spare += [*(each for each in idle if each not in own), *own][:2] if len(own) > 1 else own
    return Watch(
        phase="control",
        fallback="",
        fallback_revision="",
        since=look.now,
        unproved=sets,
        spare=spare,
        closed=failed.closed,
        probe_as=failed.probe_as,
    )


def awaits_a_node(watch: Watch, look: Look) -> bool:
    """With no probe under way: whether one may yet be."""
    untried = [name for name in watch.spare if name in look.nodes and name not in watch.failed]
    open_sets = {*watch.unproved} - watch.refused.keys()
    return look.now < watch.since + _READY_SECONDS and any(look.set_of[name] in open_sets for name in untried)


def excuse_from(watch: Watch, look: Look, inputs: str) -> Excuse | None:
    """If the probe has failed in every set that it was meant for, and passed nowhere."""
    failed = Counter(look.set_of.get(name, "") for name in watch.failed)
    if not failed or watch.started_on or any(look.set_of.get(name, "") not in failed for name in watch.spare):
        return None
    sets = sorted(name for name, count in failed.items() if count > 1)
    return Excuse(inputs=inputs, failed=watch.failed, sets=sets)
