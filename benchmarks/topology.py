"""How the time to generate, read back and draw a topology grows from 1,000 nodes to 10,000."""

import time

from reconciler.digest import digest
from reconciler.slurm.files import SlurmFile
from reconciler.topology.drawing import draw
from reconciler.topology.generate import with_topology
from reconciler.topology.loaded import topologies_in
from reconciler.topology.plan import Plan
from reconciler.topology.stored import details_of

PLAN = Plan(labels=("fabric", "superpod", "leaf"), block_label="domain")
FILES = {"slurm.conf": SlurmFile("# A cluster.\nClusterName=big\n")}
ROUNDS = 15


def labelled_nodes(count: int) -> dict[str, dict[str, str]]:
    """Pods land on Nodes in no order, so that few names fold into ranges."""
    sizes = {"fabric": 4096, "superpod": 512, "leaf": 32, "domain": 18}
    return {
        f"big-gpu-{slot * 7919 % count}": {label: str(slot // size) for label, size in sizes.items()}
        for slot in range(count)
    }


def cpu_seconds(nodes: dict[str, dict[str, str]]) -> float:
    start = time.process_time()
    places = {name: PLAN.place(labels) for name, labels in nodes.items()}
    digest(details_of(PLAN, places))
    list(draw(topologies_in(with_topology(FILES, PLAN, places))))
    return time.process_time() - start


def main() -> None:
    clusters = labelled_nodes(1_000), labelled_nodes(10_000)
    rounds = [[cpu_seconds(nodes) for nodes in clusters] for _ in range(ROUNDS)]
    small, large = map(min, zip(*rounds, strict=True))
    print(
        f"1,000 nodes: {small * 1000:.1f} ms; 10,000 nodes: {large * 1000:.1f} ms; ratio: {large / small:.1f}"
    )


if __name__ == "__main__":
    main()
