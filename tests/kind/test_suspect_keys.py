"""Keys that sound dangerous, or that skip the replay, and that do no harm on real workers."""

import random

import pytest

from conformance.search.commits import Commit
from conformance.search.run import tried
from conformance.search.subject import Subject
from conformance.search.truth import any_jobs, clear
from conformance.search.values import value_for
from reconciler.findings import errors_in
from reconciler.judge.harmless import keys_in
from reconciler.slurm.keys import keys_of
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


def test_the_keys_that_skip_every_step_do_no_harm_with_any_of_the_searchs_values(lab, tmp_path):
    """Each commit sets them all, so twenty give each key nearly every value that it has."""
    keys = [each for each in keys_of(lab.release).values() if each.name.lower() in keys_in("harmless")]
    commit, rng = Commit(lab.release, has_accounting=False), random.Random(1)
    with Subject(tmp_path, "suspect-harmless") as cluster:
        cluster.commit(commit.files(lab.image()))
        assert cluster.guarded().state is State.LIVE, cluster.diagnostics()
        for _ in range(20):
            commit.keys |= {each.name: value_for(each, lab.release, rng) for each in keys}
            while refused := errors_in(cluster.commit(commit.files(lab.image())).findings):
                del commit.keys[[*commit.keys][refused[0].line - 1]]
            case = tried(
                cluster, [f"{key}={value}" for key, value in commit.keys.items()], any_jobs(rng, False)
            )
            assert (case.verdict, case.harm) == ("Live", ""), case
            clear(cluster)
