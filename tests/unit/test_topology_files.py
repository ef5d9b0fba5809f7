import random

import pytest

from reconciler.slurm.conf import parse
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.topology import Topology, Unit
from reconciler.slurm.topology_conf import read_topology_conf, write_topology_conf
from reconciler.slurm.topology_yaml import read_topology_yaml, write_topology_yaml


def test_a_conf_converts_to_yaml():
    topology = read_topology_conf(parse(SlurmFile("blockname=b1 nodes=n[1-2]\nBlockSizes=2,4\n")))
    assert write_topology_yaml([topology]) == (
        "- topology: default\n  cluster_default: true\n  block:\n    block_sizes:\n    - 2\n    - 4\n"
        "    blocks:\n    - block: b1\n      nodes: n[1-2]\n"
    )


def test_what_is_written_is_read_back_in_both_formats():
    rng = random.Random(3)
    lists = ("", "n[1-4],m", "[1-2]", "007", "null")
    for _ in range(200):
        kind = rng.choice(("tree", "block", "ring"))
        names = rng.sample(("a", "no", "1e3", "s-1", "null"), rng.randint(1, 4))
        units = tuple(Unit(name, rng.choice(lists), rng.choice(lists) * (kind == "tree")) for name in names)
        topology = Topology("default", kind, units, (2, 8) * (kind == "block"), cluster_default=True)
        assert read_topology_conf(parse(SlurmFile(write_topology_conf(topology)))) == topology
        both = [topology, Topology("plain", "flat")]
        assert read_topology_yaml(write_topology_yaml(both)) == (both, [])


def test_a_name_cannot_add_a_line_to_topology_conf():
    with pytest.raises(ValueError, match="can't be written"):
        write_topology_conf(Topology("default", "tree", (Unit("a\nInclude x"),)))


@pytest.mark.parametrize("text", ["[" * 100_000, "- \0", "- ? [a]\n  : b", "- 1", "\ud800"])
def test_broken_yaml_is_a_fault_and_no_crash(text):
    topologies, faults = read_topology_yaml(text)
    assert not topologies
    assert any(fault.fatal for fault in faults)
