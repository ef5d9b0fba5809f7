"""Keys that sound dangerous, and that do no harm on real workers."""

import pytest

from conformance.search.commits import Commit
from conformance.search.run import tried
from conformance.search.subject import Subject
from reconciler.state.status import State

pytestmark = pytest.mark.long

RUNNING, QUEUED = ["-p main -N2 --exclusive --time=600"], ["-p main --array=200-201", "-p side -N2"]
LINES = [
    "MaxArraySize=0",
    "PrologFlags=Contain",
    "UsePAM=1",
    "SlurmdTimeout=1",
    "InactiveLimit=1",
    "JobAcctGatherParams=OverMemoryKill",
    "topology.conf",
]


@pytest.mark.parametrize("line", LINES)
def test_a_commit_that_does_no_harm_goes_live(lab, tmp_path, line):
    commit = Commit(lab.release, has_accounting=False)
    with Subject(tmp_path, f"suspect-{LINES.index(line)}") as cluster:
        cluster.commit(commit.files(lab.image()))
        assert cluster.guarded().state is State.LIVE, cluster.diagnostics()
        if line == "topology.conf":
            commit.scripts[line] = f"SwitchName=leaf Nodes={cluster.name}-cpu-0\n"
        else:
            commit.keys.update([line.split("=")])
        cluster.commit(commit.files(lab.image()))
        case = tried(cluster, [line], (RUNNING, QUEUED))
    assert (case.verdict, case.harm) == ("Live", ""), case
