"""`slurmcd topology`."""

from reconciler.cli.options import Context, Name
from reconciler.cli.output import printable
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.state.queries import read_whole
from reconciler.state.store import Store
from reconciler.topology.drawing import draw
from reconciler.topology.loaded import topologies_in
from reconciler.topology.stored import places_in, plan_in


def topology(name: Name, context: Context = None) -> None:
    """Draw the switches and blocks that a cluster's slurmctld has loaded."""
    kube = Clients().get(context)
    known = read_whole(kube, name)
    key = known.record.active
    active = Store(kube, name, known.status.namespace).release(key) if key else None
    if active is None:
        raise Trouble(f"No revision of {name} is active yet.", f"`slurmcd status {name}` says why.")
    rendered = active.rendered
    if active.target not in ("native", "slinky"):
        message = f"On the {active.target} target, the topology is not slurmcd's."
        raise Trouble(message, "Run `scontrol show topology` in the controller's pod.")
    for line in draw(topologies_in(rendered.files)):
        print(printable(line))
    plan = plan_in(rendered.details)
    if plan and plan.labels and not any(each.path for each in places_in(rendered.details, plan).values()):
        print(f"\nThere is no tree, since no worker's Node has the label {plan.labels[-1]}.")
