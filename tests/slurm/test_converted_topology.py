"""Real slurmctld gives a converted topology.conf the same switches, blocks and placement as the original."""

import shlex

import pytest

from tests.support.rehearsing import rehearsed
from tests.support.scratch_slurm import root_shell
from tests.support.waiting import eventually

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/tmp/state
SlurmdSpoolDir=/tmp/spool-%n
SlurmdPidFile=/tmp/%n.pid
ProctrackType=proctrack/linuxproc
NodeName=n[1-6] NodeAddr=127.0.0.1 Port=[17001-17006] CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""
# Neighbours by name are apart, so that placement shows whether the topology is in use.
TOPOLOGIES = {
    "tree": "SwitchName=s1 Nodes=n[1,3,5] LinkSpeed=100\nswitchname=s2 \\\n nodes=n[2,4,6] # even\n"
    "SwitchName=top Switches=s[1-2]\n",
    "block": "BlockName=b1 Nodes=n[1,3,5]\nBlockName=b2 Nodes=n[2,4,6]\nBlockSizes=3,6\n",
}


def seen_with(lab, files):
    with root_shell(lab.image("26.05")) as sh:
        files = {"cgroup.conf": "CgroupPlugin=disabled\n", **files}
        sh(";".join(f"printf %s {shlex.quote(text)} >/etc/slurm/{name}" for name, text in files.items()))
        sh("mkdir /tmp/state; { slurmctld; for n in 1 2 3 4 5 6; do slurmd -N n$n; done; } >/dev/null 2>&1")
        eventually(lambda: sh("sinfo -h -o '%t %D' || true").split() == ["idle", "6"])
        sh("for count in 3 2; do salloc --quiet --no-shell --nodes=$count; done")
        # topology.yaml has no LinkSpeed, which plays no part in placement.
        return sh("scontrol show topology | sed 's/LinkSpeed=[0-9]*//'"), sh(
            "squeue -h --sort=i -o %N"
        ).split()


@pytest.mark.parametrize("kind", TOPOLOGIES)
def test_a_converted_topology_is_the_same_to_slurmctld(lab, kind):
    original, plugin = TOPOLOGIES[kind], f"topology/{kind}"
    rehearsal = rehearsed(
        f"slurmConfig: {{TopologyPlugin: {plugin}}}", files={"files/topology.conf": original}
    )
    [conversion] = rehearsal.conversions

    shown, placed = seen_with(
        lab, {"slurm.conf": f"{SLURM_CONF}TopologyPlugin={plugin}\n", "topology.conf": original}
    )
    converted = seen_with(lab, {"slurm.conf": SLURM_CONF, "topology.yaml": conversion.text})

    assert placed in (["n[1,3,5]", "n[2,4]"], ["n[2,4,6]", "n[1,3]"])
    assert "Nodes=n[2,4,6]" in shown
    assert converted == (shown, placed)
