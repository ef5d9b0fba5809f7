"""Keeping a release's generated topology up with Nodes and pods, be the release new, active or restored."""

import time
from dataclasses import replace

from reconciler.state.release import Release
from reconciler.sync.context import Context
from reconciler.targets import topology
from reconciler.topology import stored
from reconciler.topology.generate import Places

# A change of topology goes at once, and those that follow it within this time share one reconfigure.
BATCH_SECONDS = 5.0


def followed(context: Context, release: Release) -> Release:
    """The release with the topology that it should have now. Writes nothing."""
    plan = stored.plan_in(release.rendered.details)
    if plan is None:
        return release
    target, active = context.target(release.target), context.release(context.record.active)
    before = stored.places_in(active.rendered.details, plan) if active else {}
    survey = topology.survey(target, plan, before)
    context.topology_behind = survey.expects_more

    def with_places(places: Places) -> Release:
        rendered = topology.placed(target, release.rendered, plan, places)
        # On 24.11 this line comes and goes with the tree, and a restored release has no new preflight.
        shown = release.shown and {
            key: value for key, value in release.shown.items() if key != "TopologyPlugin"
        }
        return replace(release, rendered=rendered, shown=shown)

    unmoved = with_places(before)
    if survey.places == before:
        return unmoved
    if context.record.has_loaded(unmoved.digest):
        if time.monotonic() < context.memory.topology_due:
            context.topology_behind = True
            return unmoved
        context.memory.topology_due = time.monotonic() + BATCH_SECONDS
    return with_places(survey.places)
