"""Limits in the database, against the jobs that are under them."""

import re

import pytest

from conformance.subjects.whole import small_accounting
from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import new_cluster, node_set
from tests.support.judged import conf, said, stopped

pytestmark = pytest.mark.long

DECLARED = {
    "qos": {"low": {"Priority": 1}, "high": {"Priority": 100}},
    "accounts": {"science": {"config": {"QOS": "normal,low,high"}}, "physics": {"parent": "science"}},
    "users": {"ada": {"uid": 2001, "accounts": ["physics"]}},
}
AS_ADA = "--uid=ada --gid=ada"
BY_QOS = ("PreemptType=preempt/qos", "PreemptMode=CANCEL")


def qos(name, **options):
    return {"qos": {name: options}}


def account(name, **options):
    return {"accounts": {name: {"config": options}}}


# Each has changes to cluster.yaml and to extra.conf, the finding that it gets, and the job that is named.
HELD = {
    "H3": (qos("low", GrpTRESMins="cpu=1"), conf(), "jobs-would-be-lost cluster.yaml", "running"),
    "MaxWall": (qos("high", MaxWall="10"), conf(), "jobs-would-be-stranded cluster.yaml", "queued"),
    "a parent's limit": (
        account("science", GrpTRES="node=1"),
        conf(),
        "jobs-would-be-stranded cluster.yaml",
        "queued",
    ),
    "a shorter list of QoS": (
        account("science", QOS="normal,low"),
        conf(),
        "jobs-would-be-stranded cluster.yaml",
        "queued",
    ),
    "a partition's list": (
        {},
        conf(side="PartitionName=side Nodes=ALL DenyQos=high"),
        "jobs-would-be-stranded extra.conf:1",
        "queued",
    ),
    "preemption": (
        qos("high", Preempt="low"),
        conf(*BY_QOS),
        "jobs-would-be-preempted cluster.yaml",
        "running",
    ),
    "the replay, too": (
        {},
        conf(side="PartitionName=side Nodes=ALL MaxTime=10"),
        "jobs-would-be-stranded extra.conf:1",
        "queued",
    ),
}
LIVE = {
    "H26": ({}, conf(*BY_QOS)),
    "limits that every job is within": (
        qos("high", MaxWall="60", MaxTRESPerUser="node=2", MaxJobsPerUser=1),
        conf(),
    ),
    "a budget that is large enough": (qos("low", GrpTRESMins="cpu=1000000"), conf()),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "limits") as cluster:
        cluster.edit("values.yaml", small_accounting(lab.image()))
        cluster.edit("values.yaml", node_set(config={"CPUs": 2}))
        cluster.edit("cluster.yaml", DECLARED)
        judged.start(cluster)
        running = cluster.submit(f"{AS_ADA} --qos=low --nodes=2 --exclusive --time=600")
        cluster.eventually(lambda: cluster.jobs()[running] == "RUNNING", "the job to start")
        cluster.job = {
            "running": running,
            "queued": cluster.submit(f"{AS_ADA} --qos=high -p side -N2 --time=60"),
        }
        cluster.at_first = cluster.jobs()
        yield cluster


@pytest.fixture(autouse=True)
def the_queue_is_whole_afterwards(cluster):
    yield
    judged.go_back(cluster)
    assert {id: each for id, each in cluster.jobs().items() if each != "CANCELLED"} == cluster.at_first


@pytest.mark.parametrize("case", HELD)
def test_a_limit_that_would_end_or_strand_a_job_is_held(cluster, case):
    declared, commit, finding, job = HELD[case]
    cluster.edit("cluster.yaml", declared)
    state, found = stopped(cluster, commit)
    assert (state, len(found)) == (State.HELD, 1), said(cluster)
    assert found[0].startswith(finding)
    assert f"job {cluster.job[job]} (ada, " in said(cluster)


@pytest.mark.parametrize("limit", [{"MaxTRESPerNode": "cpu=1"}, {"GrpTRES": "mem=127"}], ids=str)
def test_an_exclusive_job_counts_for_every_cpu_of_its_node_and_their_memory(cluster, limit):
    job = cluster.submit(f"{AS_ADA} --qos=high --exclusive --time=60")
    cluster.edit("cluster.yaml", qos("high", **limit))
    state, _ = stopped(cluster, conf())
    message = said(cluster)
    cluster.sh(f"scancel {job}")
    assert state is State.HELD
    assert re.search(rf" {job} \(ada, pending\).* could never start", message)


def test_a_limit_under_which_nobody_could_submit_is_rejected(cluster):
    cluster.edit("cluster.yaml", account("science", MaxSubmitJobs=0))
    assert stopped(cluster, conf())[0] is State.REJECTED
    assert "no user could run a plain job, because of MaxSubmitJobs of account science" in said(cluster)


@pytest.mark.parametrize(
    ("limit", "partition"), [("GrpTRESRunMins=cpu=10000000", ""), ("MaxWall=700", "MaxTime=650")]
)
def test_a_limit_that_a_job_with_no_time_of_its_own_is_over_is_rejected(cluster, limit, partition):
    option, _, value = limit.partition("=")
    cluster.edit("cluster.yaml", account("science", **{option: value}))
    commit = conf(main=f"PartitionName=main Nodes=ALL Default=YES {partition}")
    assert stopped(cluster, commit)[0] is State.REJECTED
    assert f"because of {option}" in said(cluster)
    assert "partition main needs a DefaultTime" in said(cluster)


def test_a_limit_on_submissions_that_the_queue_has_reached_is_live_and_says_so(cluster):
    cluster.edit("cluster.yaml", account("science", GrpSubmitJobs=2))
    assert stopped(cluster, conf()) == (State.LIVE, []), said(cluster)
    assert judged.warnings(cluster.status()) == ["submit-limit-reached"]
    assert "job submit limit" in cluster.sh(f"sbatch {AS_ADA} --wrap true 2>&1", check=False)


@pytest.mark.parametrize("case", LIVE)
def test_a_limit_that_costs_no_job_goes_live(cluster, case):
    declared, commit = LIVE[case]
    cluster.edit("cluster.yaml", declared)
    assert stopped(cluster, commit) == (State.LIVE, []), said(cluster)
    assert judged.warnings(cluster.status()) == []
