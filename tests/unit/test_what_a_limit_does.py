"""Which jobs a limit in the database would strand, end or preempt."""

from dataclasses import replace

import pytest
import yaml

from reconciler.guards.decide import decide
from reconciler.guards.holders import BUILT_IN, ROOT, Holder, parse_limits
from reconciler.guards.rules.limits import submissions_stopped
from tests.support.guards import UNKNOWN, change, job, node, release, running

NOW = 1_000_000
DECLARED = {
    "qos": {"low": {}, "high": {}},
    "accounts": {"art": {}, "science": {}, "physics": {"parent": "science"}},
    "users": {"eve": {"uid": 2001, "accounts": ["physics"]}},
}
MINE = {"account": "physics", "tres": "cpu=16,mem=4G,node=2,gres/gpu=8"}
WAITING = job(8, state="PENDING", reason="Resources", qos=("high",), time_limit="2:00:00", **MINE)
# An hour into its ten.
RUNNING = job(7, qos=("low",), time_limit="10:00:00", started=NOW - 3600, nodes=("n1",), **MINE)
STRANDS, ENDS = [("jobs-would-be-stranded", "8")], [("jobs-would-be-lost", "7")]


def cluster(extra="", **options):
    """`options` are by the name of a QoS, an account or a user."""
    settings = {kind: {name: dict(each) for name, each in some.items()} for kind, some in DECLARED.items()}
    for name, given in options.items():
        kind = next(kind for kind in settings if name in settings[kind])
        settings[kind][name] |= given if kind == "qos" else {"config": given}
    return release(extra, settings=yaml.safe_dump(settings))


def harmed(after, before=None, **parts):
    before = before or cluster()
    snapshot = running(before, RUNNING, WAITING, **{"time": NOW} | parts)
    return [
        (each.finding.id, *(job.id for job in each.jobs)) for each in decide(change(before, after), snapshot)
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"high": {"MaxWall": "119"}}, STRANDS),
        ({"high": {"MaxWall": "120"}}, []),
        ({"low": {"MaxWall": "1"}}, []),
        ({"high": {"MaxTRESPerUser": "gres/gpu=7"}}, STRANDS),
        ({"high": {"MaxTRESPerNode": "gres/gpu=4"}}, []),
        ({"high": {"MaxTRESPerJob": "mem=4095M"}}, STRANDS),
        ({"high": {"MinTRESPerJob": "node=3"}}, STRANDS),
        ({"high": {"MaxJobsPerUser": 1}}, []),
        ({"high": {"MaxJobsPerUser": 0}}, STRANDS),
        ({"high": {"Flags": "RequiresReservation"}}, STRANDS),
        ({"science": {"GrpTRES": "node=1"}}, STRANDS),
        ({"science": {"GrpTRES": "node=1"}, "physics": {"GrpTRES": "node=9"}}, STRANDS),
        ({"science": {"MaxWall": "10"}, "eve": {"MaxWall": "1-0"}}, []),
        ({"science": {"MaxWall": "10"}, "high": {"MaxWall": "1-0"}}, []),
        ({"science": {"QOS": "low"}}, STRANDS),
        ({"science": {"QOS": "low"}, "eve": {"QOS": "normal,high"}}, []),
        ({"low": {"GrpTRESMins": f"cpu={16 * 540}"}}, ENDS),
        ({"low": {"GrpTRESMins": f"cpu={16 * 540 + 1}"}}, []),
        ({"low": {"MaxTRESMinsPerJob": "gres/gpu=4799"}}, ENDS),
        ({"low": {"GrpWall": "60"}}, ENDS),
        ({"high": {"Priority": 5}}, []),
    ],
)
def test_what_a_new_limit_does(options, expected):
    assert harmed(cluster(**options)) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("DenyQos=high", STRANDS),
        ("AllowQos=high", []),
        ("AllowAccounts=science", []),
        ("AllowAccounts=art", STRANDS),
        ("AllowAccounts=absent", []),
    ],
)
def test_a_partitions_lists(options, expected):
    assert harmed(cluster(f"PartitionName=all Nodes=ALL {options}\n")) == expected


@pytest.mark.parametrize(("cpus", "is_stranded"), [(64, False), (65, True)])
def test_a_job_that_names_no_number_of_nodes_counts_as_many_as_it_needs(cpus, is_stranded):
    nodes = {f"n{size}": node(f"n{size}", Partitions="all", CfgTRES=f"cpu={size},mem=1T") for size in (8, 64)}
    snapshot = running(cluster(), replace(WAITING, tres=f"cpu={cpus},node=1"), nodes=nodes)
    assert (
        bool(decide(change(cluster(), cluster(high={"MaxTRESPerUser": "node=1"})), snapshot)) == is_stranded
    )


def test_a_limit_that_is_there_already_is_not_blamed_on_the_commit():
    assert harmed(cluster(high={"MaxWall": "5"}), cluster(high={"MaxWall": "10"})) == []


def test_a_limit_does_its_harm_when_it_comes_to_be_enforced():
    limited = {"high": {"MaxWall": "5"}}
    lax = cluster("AccountingStorageEnforce=associations\n", **limited)
    assert (harmed(lax), harmed(cluster(**limited), lax)) == ([], STRANDS)


def test_a_queued_job_with_no_time_limit_is_over_any_limit_on_its_minutes():
    snapshot = running(cluster(), replace(WAITING, time_limit="UNLIMITED"))
    edit = change(cluster(), cluster(eve={"MaxTRESMinsPerJob": "cpu=100000000"}))
    assert [each.finding.id for each in decide(edit, snapshot)] == ["trial-failed", "jobs-would-be-stranded"]


@pytest.mark.parametrize(
    ("limit", "is_stranded"),
    [
        ({"MaxTRESPerNode": "cpu=63"}, True),
        ({"MaxTRESPerNode": "cpu=64"}, False),
        ({"MaxTRESPerUser": "gres/gpu=15"}, True),
        ({"MaxTRESPerUser": "gres/gpu=16"}, False),
        ({"MaxTRESPerJob": "mem=4G"}, False),
    ],
)
def test_an_exclusive_job_is_charged_for_the_smallest_whole_nodes_of_its_partition(limit, is_stranded):
    sizes = {"n1": ("all", 128, 8), "n2": ("all", 64, 8), "n3": ("other", 2, 0)}
    nodes = {
        name: node(name, Partitions=partition, CfgTRES=f"cpu={cpus},mem=1T,gres/gpu={gpus}")
        for name, (partition, cpus, gpus) in sizes.items()
    }
    whole = replace(WAITING, id="9", takes_whole_nodes=True)
    snapshot = running(cluster(), WAITING, whole, nodes=nodes)
    holds = decide(change(cluster(), cluster(high=limit)), snapshot)
    assert [each for hold in holds for each in hold.jobs] == [whole] * is_stranded


@pytest.mark.parametrize(
    ("options", "is_rejected"),
    [
        ({"science": {"GrpJobs": 0}}, True),
        ({"eve": {"MaxSubmitJobs": 0}}, True),
        ({"science": {"MaxSubmitJobs": 0}, "eve": {"MaxSubmitJobs": 1}}, False),
        ({"science": {"QOS": "low,high"}}, True),
        ({"science": {"QOS": "low"}}, False),
        ({"science": {"QOS": "low,high", "DefaultQOS": "low"}}, False),
        ({"science": {"QOS": "low,high", "DefaultQOS": "low"}, "low": {"MaxJobsPerUser": 0}}, True),
        ({"low": {"MaxJobsPerUser": 0}}, False),
    ],
)
def test_a_limit_that_leaves_nobody_a_plain_job_is_rejected_though_the_queue_is_empty(options, is_rejected):
    holds = decide(change(cluster(), cluster(**options)), running(cluster()))
    assert [(each.finding.id, each.rejects) for each in holds] == [("trial-failed", True)] * is_rejected


@pytest.mark.parametrize(
    ("tres", "least", "is_whole", "charged"),
    [
        ("cpu=1,mem=64M,node=1", "64M", True, 128),
        ("cpu=1,mem=100M,node=1", "100M", True, 100),
        ("cpu=3,mem=300M,node=1", "100M", True, 400),
        ("cpu=4,mem=256M,node=1", "64M", False, 256),
        ("cpu=4,mem=1G,node=1", "1G", False, 2048),
        ("cpu=1,mem=448M,node=1", "0", False, 448),
    ],
)
def test_a_jobs_memory_grows_with_the_cpus_or_nodes_that_it_will_get(tres, least, is_whole, charged):
    nodes = {"n1": node("n1", Partitions="main", CfgTRES="cpu=2,mem=4G")}
    asks = {"tres": tres, "min_memory": least, "takes_whole_nodes": is_whole, "partitions": ("main",)}
    before = timed("DefMemPerCPU=64")
    snapshot = running(before, replace(WAITING, **asks), nodes=nodes)
    for most, expected in ((charged, []), (charged - 1, ["jobs-would-be-stranded"])):
        after = timed("DefMemPerCPU=64", high={"GrpTRES": f"mem={most}"})
        assert [each.finding.id for each in decide(change(before, after), snapshot)] == expected


@pytest.mark.parametrize(
    ("default", "is_rejected"), [("DefMemPerCPU=100", False), ("DefMemPerNode=101", True)]
)
def test_a_plain_job_counts_for_the_default_memory(default, is_rejected):
    before, after = (timed(each, eve={"MaxTRESPerJob": "mem=100"}) for each in ("DefMemPerCPU=64", default))
    holds = decide(change(before, after), running(before))
    assert [each.finding.id for each in holds] == ["trial-failed"] * is_rejected


def timed(partition, **options):
    return cluster(f"PartitionName=main Nodes=ALL Default=YES {partition}\n", **options)


@pytest.mark.parametrize(
    ("partition", "options", "gets"),
    [
        ("", {"science": {"GrpTRESRunMins": "cpu=10000000"}}, "no limit"),
        ("", {"eve": {"MaxTRESMinsPerJob": "mem=10000000"}}, "no limit"),
        ("", {"eve": {"MaxTRESMinsPerJob": "gres/gpu=1"}}, None),
        ("", {"science": {"GrpTRESMins": "cpu=10000000"}}, None),
        ("", {"science": {"GrpTRESRunMins": "cpu=59", "MaxWall": "10"}}, None),
        ("", {"science": {"GrpTRESRunMins": "cpu=59", "QOS": "low"}, "low": {"Flags": "DenyOnLimit"}}, None),
        ("MaxTime=60", {"science": {"GrpTRESRunMins": "cpu=59"}}, "60 minutes"),
        ("MaxTime=60", {"science": {"GrpTRESRunMins": "cpu=600"}}, None),
        ("MaxTime=60", {"science": {"MaxWall": "600"}}, "600 minutes"),
        ("MaxTime=60", {"science": {"GrpWall": "1-0"}}, "1440 minutes"),
        ("MaxTime=60", {"science": {"GrpWall": "1-0", "MaxWall": "60"}}, None),
        ("MaxTime=60 DefaultTime=30", {"science": {"MaxWall": "600"}}, None),
        (
            "MaxTime=60",
            {"science": {"MaxWall": "600", "QOS": "low"}, "low": {"Flags": "PartitionTimeLimit"}},
            None,
        ),
        ("DefaultTime=30", {"science": {"MaxWall": "10"}}, "30 minutes"),
        ("DefaultTime=30", {"science": {"GrpTRESRunMins": "cpu=600"}}, None),
    ],
)
def test_a_limit_is_held_against_the_time_that_slurm_gives_a_job_which_asks_for_none(
    partition, options, gets
):
    holds = decide(change(timed(partition), timed(partition, **options)), running(timed(partition)))
    assert [f"asks for no time gets {gets}" in each.finding.message for each in holds] == [True] * bool(gets)


@pytest.mark.parametrize("partition", ["MaxTime=60", "DefaultTime=601"])
def test_a_partitions_time_that_goes_ill_with_a_standing_limit_is_rejected_at_its_line(partition):
    before, after = (timed(each, science={"MaxWall": "600"}) for each in ("", partition))
    [hold] = decide(change(before, after), running(before))
    assert (hold.finding.id, hold.finding.file.rpartition("/")[2]) == ("trial-failed", "extra.conf")


def test_a_partition_that_takes_the_default_ones_place_is_held_against_the_limits():
    before, after = (
        cluster(f"PartitionName={each} Nodes=ALL Default=YES\n", science={"MaxWall": "600"})
        for each in ("old", "new MaxTime=60")
    )
    assert [each.finding.id for each in decide(change(before, after), running(before))] == ["trial-failed"]


def test_a_cluster_that_takes_no_plain_job_already_can_still_be_changed():
    before, after = cluster(eve={"MaxJobs": 0}), cluster(eve={"MaxJobs": 0}, high={"Priority": 5})
    assert decide(change(before, after), running(before)) == []


def test_a_site_that_names_its_trial_job_may_bar_plain_ones():
    barred = cluster(science={"QOS": "low,high"})
    rendered = replace(barred.rendered, details={**barred.rendered.details, "trial": "#!/bin/sh\n"})
    edit = change(cluster(), replace(barred, rendered=rendered))
    assert decide(edit, running(cluster())) == []


def refused(after, before=None, jobs=(RUNNING, WAITING)):
    before = before or cluster()
    snapshot = running(before, *jobs, time=NOW)
    return [each.message for each in submissions_stopped(change(before, after), snapshot)]


@pytest.mark.parametrize(
    ("options", "reached"),
    [
        ({"eve": {"GrpSubmitJobs": 2}}, "GrpSubmitJobs of user eve"),
        ({"eve": {"GrpSubmitJobs": 3}}, None),
        ({"science": {"MaxSubmitJobs": 1}}, "MaxSubmitJobs of account science"),
        ({"science": {"MaxSubmitJobs": 1}, "eve": {"MaxSubmitJobs": 3}}, None),
        ({"art": {"GrpSubmitJobs": 1}}, None),
        ({"high": {"MaxSubmitJobsPerUser": 1}}, "MaxSubmitJobsPerUser of QoS high"),
        ({"high": {"MaxSubmitJobsPerAccount": 2}}, None),
    ],
)
def test_a_limit_on_submissions_that_the_queue_has_reached_is_told(options, reached):
    assert [reached in each and "from eve" in each for each in refused(cluster(**options))] == [True] * bool(
        reached
    )
    assert harmed(cluster(**options)) == []


def test_each_task_of_an_array_counts_as_a_submission():
    array = replace(WAITING, id="8_[1-9]")
    assert refused(cluster(eve={"MaxSubmitJobs": 9}), jobs=[array])
    assert not refused(cluster(eve={"MaxSubmitJobs": 10}), jobs=[array])


def test_a_user_who_could_not_submit_before_is_not_told_of_again():
    assert not refused(cluster(eve={"MaxSubmitJobs": 1}), before=cluster(eve={"MaxSubmitJobs": 2}))


def test_shutting_out_one_user_of_two_is_meant():
    other = Holder(("user", "bob", "root"), ROOT)
    snapshot = running(cluster(), limits={**BUILT_IN, other.key: other})
    assert decide(change(cluster(), cluster(eve={"MaxJobs": 0})), snapshot) == []


def test_with_safe_a_running_job_is_never_ended():
    assert harmed(cluster("AccountingStorageEnforce=safe\n", low={"GrpWall": "60"})) == []


def test_a_qos_preempts_only_once_preemption_is_on():
    by_qos, preempting = "PreemptType=preempt/qos\nPreemptMode=CANCEL\n", {"high": {"Preempt": "low"}}
    assert (harmed(cluster(**preempting)), harmed(cluster(by_qos))) == ([], [])
    assert harmed(cluster(by_qos, **preempting)) == [("jobs-would-be-preempted", "7")]


def test_limits_that_cannot_be_read_hold_a_change_to_them():
    assert harmed(cluster(high={"Priority": 5}), limits=UNKNOWN) == [("jobs-unknown",)]


def test_usage_and_inherited_limits_are_read_as_slurm_shows_them():
    shown = """Association Records
ClusterName=c Account=a UserName= Partition= ParentAccount=root(1) GrpWall=N(0.17) MaxJobs=3(0) MaxWallPJ=
ClusterName=c Account=a UserName=eve(2001) Partition= ParentAccount= MaxJobs=3(0) MaxWallPJ=90 Comment=x
QOS=q(2) GrpTRESMins=cpu=1000(40),mem=N(0) MaxTRESPJ=mem=2048 User Limits= eve(2001)={MaxJobsPU=2(1)}
"""
    limits = parse_limits(shown, "q|low,normal|DenyOnLimit\n")
    assert limits["account", "a", ""].limits == {("MaxJobs", ""): 3}
    assert limits["user", "eve", "a"].limits == {("MaxWall", ""): 90}
    qos = limits["qos", "q", ""]
    assert qos.limits == {
        ("GrpTRESMins", "cpu"): 1000,
        ("MaxTRESPerJob", "mem"): 2048,
        ("MaxJobsPerUser", ""): 2,
    }
    assert (qos.used["GrpTRESMins", "cpu"], qos.lists["Preempt"]) == (40, {"low", "normal"})
