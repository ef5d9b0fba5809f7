"""The declared accounts and QoS, through the controller's pod, since Slinky's slurmdbd has no sacctmgr."""

from contextlib import suppress

from reconciler.cluster.stops import Waiting, wait_for
from reconciler.components.accounting.entries import Entries
from reconciler.findings import Finding, Trouble
from reconciler.guards.snapshot import Unknown
from reconciler.render.accounts import entries_of
from reconciler.render.rendered import Rendered
from reconciler.targets.base import Target
from reconciler.targets.slinky import service_pods
from reconciler.targets.slinky.objects import of_kind
from reconciler.targets.slinky.resources import pod_changes


def _entries(target: Target, rendered: Rendered) -> Entries:
    if not (running := target.running("slurmctld")):
        raise Waiting("slurmctld to start")
    return Entries(target.site, running[0], rendered, target.site.shell(running[0], "slurmctld"))


def lasting_qos(target: Target, rendered: Rendered) -> frozenset[str] | Unknown:
    with suppress(Trouble, Waiting):
        return frozenset(_entries(target, rendered).catalog.lasting_qos())
    return Unknown("slurmdbd does not answer.")


def add(target: Target, rendered: Rendered) -> Entries:
    entries = _entries(target, rendered)
    # Slurm learns of a user from that user's own requests, so none is installed here.
    entries.open(lambda: None)
    return entries


def follow(target: Target, rendered: Rendered) -> list[Finding]:
    """Returns warnings. A cluster that declares nothing does not depend on its slurmdbd."""
    before = target.stored() or rendered
    if "ledger" not in rendered.details or not (entries_of(rendered) or entries_of(before)):
        return []
    [*_, wanted] = of_kind(rendered, "Accounting")
    # The old slurmdbd may still answer, and this commit must not pass for active before the new one does.
    if any(pod_changes(each, wanted) for each in of_kind(before, "Accounting")):
        wait_for(service_pods.awaited(target.site, rendered, wanted, is_replaced=True))
    try:
        return add(target, rendered).close()
    except Waiting as waiting:
        waiting.is_outage = wanted in before.objects
        # This may be the way back from a commit that broke its pod.
        service_pods.tend(target.site, wanted)
        raise
