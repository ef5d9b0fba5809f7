"""A watch, and looks at a cluster with the sets cpu and gpu."""

from reconciler.probe.look import Look
from reconciler.render.rendered import WorkerSet
from reconciler.state.watch import Watch
from tests.support.guards import node

SINCE = 1000
SETS = [WorkerSet(name=name, image="", conf="") for name in ("cpu", "gpu")]


def drained(reason="Prolog error", at=SINCE + 1, state="IDLE+DRAIN"):
    return state, f"{reason} [slurm@{at}]"


def look(*jobs, after=1, **sets):
    """Each set is given its nodes' states."""
    nodes = {}
    for name, states in sets.items():
        for number, each in enumerate(states):
            state, reason = (each, "") if isinstance(each, str) else each
            made = node(f"{name}-{number}", state, Reason=reason, AvailableFeatures=name, Partitions="all")
            nodes[made.name] = made
    return Look(now=SINCE + after, nodes=nodes, jobs=jobs, sets=SETS, partitions={"all"})


def watch(**fields):
    usual = {"since": SINCE, "loaded_at": SINCE, "until": SINCE + 86400, "unproved": ["cpu", "gpu"]}
    return Watch(fallback="f", fallback_revision="r", **usual | fields)
