"""Keys that sound dangerous. What real workers do with each decides what slurmcd must say."""

import pytest

from conformance.search.commits import Commit
from conformance.search.run import tried
from conformance.search.subject import Subject
from reconciler.state.status import State

pytestmark = pytest.mark.long

RUNNING, QUEUED = ["-p main -N2 --exclusive --time=600"], ["-p main --array=200-201", "-p side -N2"]
# Each line with whether it does harm.
LINES = {
    "MaxArraySize=0": False,
    "PrologFlags=Contain": False,
    "UsePAM=1": False,
    "SlurmdTimeout=1": True,
    "SlurmdTimeout=2": True,
    "SlurmdTimeout=4": False,
    "InactiveLimit=1": False,
    "TaskPlugin=task/cgroup": True,
    "TaskPlugin=task/none JobAcctGatherParams=OverMemoryKill": False,
    "topology.conf": True,
}


@pytest.mark.parametrize("line", LINES)
def test_a_commit_is_stopped_only_if_it_does_harm(lab, tmp_path, line):
    commit = Commit(lab.release, has_accounting=False)
    with Subject(tmp_path, f"suspect-{[*LINES].index(line)}") as cluster:
        cluster.commit(commit.files(lab.image()))
        assert cluster.guarded().state is State.LIVE, cluster.diagnostics()
        if line == "topology.conf":
            commit.scripts[line] = f"SwitchName=leaf Nodes={cluster.name}-cpu-0\n"
        else:
            commit.keys |= dict(word.split("=") for word in line.split())
        cluster.commit(commit.files(lab.image()))
        case = tried(cluster, [line], (RUNNING, QUEUED))
    print(case)
    assert (case.is_stopped, bool(case.harm)) == (LINES[line], LINES[line]), case
