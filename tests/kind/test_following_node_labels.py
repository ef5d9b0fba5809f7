"""The topology follows labels with no commit, and that costs no job."""

import re

import pytest

from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster

pytestmark = pytest.mark.long

OWN_FILE = "[{topology: tree, cluster_default: true, tree: {switches: [{switch: mine, nodes: 'NODES'}]}}]\n"


@pytest.fixture
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "topo") as cluster:
        cluster.edit(
            "cluster.yaml", {"topology": {"labels": [f"{cluster.name}/row", f"{cluster.name}/rack"]}}
        )
        try:
            yield cluster
        finally:
            cluster.kubectl("label", "nodes", "--all", f"{cluster.name}/row-", f"{cluster.name}/rack-")


def await_leaves(cluster, wanted):
    def leaves():
        shown = cluster.sh("scontrol show topology tree", check=False)
        return dict(re.findall(r"SwitchName=(\S+) Level=0 .*Nodes=(\S+)", shown))

    cluster.eventually(lambda: leaves() == wanted, f"the leaves {wanted}")


def test_a_relabel_and_a_rename_are_followed_under_a_running_job(cluster):
    name = cluster.name
    first, second = f"{name}-cpu-0", f"{name}-cpu-1"
    cluster.deploy(values={"slurmConfig": {"TopologyParam": ""}})
    job = cluster.start_job("--nodes=2")
    incarnations = cluster.incarnations()

    cluster.kubectl("label", "nodes", "--all", f"{name}/row=r", f"{name}/rack=a")
    await_leaves(cluster, {"LG-r-a": f"{name}-cpu-[0-1]"})
    cluster.kubectl("label", "pod", second, f"{name}/rack=b")
    await_leaves(cluster, {"LG-r-a": first, "LG-r-b": second})

    # A move by hand is drift.
    cluster.sh(f"scontrol update NodeName={first} Topology=tree:LG-r-b")
    cluster.kubectl("label", "pod", first, "any=change")
    await_leaves(cluster, {"LG-r-a": first, "LG-r-b": second})

    # A file of the user's own is held while a node names a leaf that it lacks.
    cluster.sh(f"scontrol update NodeName={first} Topology=tree:LG-r-a")
    held = cluster.push({"files/topology.yaml": OWN_FILE.replace("NODES", f"{name}-cpu-[0-1]")})
    [finding] = errors(cluster.reaches(State.HELD, held))
    assert finding.id == "topology-unit-in-use"
    assert "tree:LG-r-a" in finding.message and first in finding.message

    # The generated one goes on following behind a rejected commit, and renames that same leaf.
    cluster.reaches(State.REJECTED, cluster.push({"extra.conf": "NoSuchKey=1\n"}))
    cluster.kubectl("label", "nodes", "--all", "--overwrite", f"{name}/row=s")
    await_leaves(cluster, {"LG-s-a": first, "LG-s-b": second})
    drawn = f"├── LG-s-a  {first} (1 node)"
    cluster.eventually(lambda: drawn in cluster.slurmcd("topology", name).stdout, "the new drawing")
    assert cluster.jobs()[job] == "RUNNING"
    assert cluster.incarnations() == incarnations
