"""A few seeds of the search, and a case that it has found. `make search` runs thousands."""

import secrets

import pytest

from conformance.search.commits import Commit
from conformance.search.run import cases
from conformance.search.subject import Subject
from conformance.search.truth import fill
from reconciler.state.status import State
from tests.support.clusters import errors

pytestmark = pytest.mark.long

SEEDS = (10, 20, 26, 31)


def test_no_commit_does_harm_in_silence_and_none_is_wrongly_stopped(lab):
    found = list(cases(iter(SEEDS), lab.release, lab.image(), has_accounting=False))

    assert [each.seed for each in found] == [*SEEDS]
    assert [each for each in found if each.is_silent_harm or each.is_wrongly_stopped] == []
    assert {bool(each.harm) for each in found} == {True, False}, "Choose seeds of both kinds."


# This leaves them drained on slurmctld's disk, and after its next save not responding.
JUST_RESUMED = """nodes=NodeName=$(sinfo -h -p main -o %N) && cd {folder} || exit
scontrol update $nodes State=DRAIN Reason=stale
until grep -qs stale node_state; do sleep 0.05; done
scontrol update $nodes State=RESUME"""


@pytest.mark.parametrize("is_state_behind", [False, True], ids=["", "on nodes that were just resumed"])
def test_a_job_that_backfill_would_start_past_a_waiting_one_is_seen_to_preempt(
    lab, tmp_path, is_state_behind
):
    commit = Commit(lab.release, has_accounting=False)
    with Subject(tmp_path, f"backfill-{secrets.token_hex(2)}") as cluster:
        cluster.commit(commit.files(lab.image()))
        assert cluster.guarded().state is State.LIVE, cluster.diagnostics()
        # The first in line can't take a suspended job's nodes, and the second can.
        fill(
            cluster,
            ["-p main -N2 --exclusive --time=600"],
            ["-p hi --exclusive --time=2", "-p side,hi --time=30"],
        )
        commit.keys |= {"PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG"}
        commit.partitions["hi"]["PriorityTier"] = "10"
        cluster.commit(commit.files(lab.image()))
        if is_state_behind:
            cluster.sh(JUST_RESUMED.format(folder=cluster.config()["StateSaveLocation"]))
        assert [each.id for each in errors(cluster.guarded())] == ["jobs-would-be-preempted"]
