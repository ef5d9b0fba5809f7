"""Commits after which no new job would work, or the cluster would not be what they say."""

import pytest

from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import new_cluster, node_set
from tests.support.judged import conf, said, stopped

LUA = """function slurm_job_submit(j, partitions, uid)
    {}
    return slurm.SUCCESS
end
function slurm_job_modify(j, record, partitions, uid) return slurm.SUCCESS end
"""
NEEDS_A_COMMENT = LUA.format("if j.comment == nil then return slurm.ERROR end")


def with_files(commit, **files):
    return {**commit, "files": {**commit["files"], **files}}


def lua(text):
    return with_files(conf("JobSubmitPlugins=lua"), **{"files/job_submit.lua": text})


def part(text):
    return {"files": {"files/prolog.d/10-x.sh": text}}


# Each has a commit, the finding that it must get, and words of Slurm's or of the interpreter's.
REJECTED = {
    "H12": (part("#!/bin/sh\n\nif true; then echo hi\n"), "script-syntax files/prolog.d/10-x.sh:3", "fi"),
    "H14": (lua(LUA.format("local n = j.comment:len()")), "trial-failed files/job_submit.lua:2", "nil value"),
    "rules that hold every job": (lua(LUA.format("j.priority = 0")), "trial-failed", "JobHeld"),
    "H15": (conf("CliFilterPlugins=lua"), "trial-failed extra.conf:4", "cli_filter.lua"),
    "H16": (conf("MpiDefault=pmix"), "extra.conf:4", "pmix"),
    "H17": (conf("DefMemPerCPU=100000"), "trial-failed extra.conf:4", "node configuration"),
    "H18": (conf("MaxMemPerNode=10"), "trial-failed extra.conf:4", "Slurm says"),
    "H19": (conf("PartitionName=all Nodes=ALL"), "trial-failed extra.conf:4", "No partition specified"),
    "H20": (
        {"values": {"slurmConfig": {"GresTypes": ""}, **node_set(gresGpu="a100:1")}},
        "gres-type-missing values.yaml:",
        "GresTypes",
    ),
    "H21": ({"values": node_set(realMemory=4096)}, "memory-exceeds-limit values.yaml:", "512Mi"),
    "H22": (conf("PartitionName=default Nodes=ALL"), "reserved-name extra.conf:4", "no partition"),
    "H22 as the default": (
        conf("PartitionName=default Nodes=ALL Default=YES"),
        "reserved-name extra.conf:4",
        "",
    ),
    "H23": ({"values": node_set(replicas=99999999)}, "too-large values.yaml:", "10,000"),
    "an interpreter that the image lacks": (
        part("#!/usr/bin/env python3\nprint()\n"),
        "missing-interpreter files/prolog.d/10-x.sh:1",
        "python3",
    ),
    "ports that only root may use": (conf("SrunPortRange=1-1000"), "trial-failed extra.conf:4", "Slurm says"),
    "scripts of a few bytes": (
        conf("SchedulerParameters=max_script_size=30"),
        "trial-failed extra.conf:4",
        "too long",
    ),
    "no time": (
        conf("PartitionName=all Nodes=ALL Default=YES MaxTime=0"),
        "trial-failed extra.conf:4",
        "TimeLimit=0:00",
    ),
    "only root": (
        conf("PartitionName=all Nodes=ALL Default=YES RootOnly=YES"),
        "trial-failed extra.conf:4",
        "",
    ),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "trial") as cluster:
        judged.start(cluster)
        yield cluster


@pytest.fixture(autouse=True)
def the_good_commit_comes_back(cluster):
    yield
    judged.go_back(cluster)


@pytest.mark.parametrize("case", REJECTED)
def test_a_commit_after_which_no_job_would_work_is_rejected_with_the_line(cluster, case):
    commit, finding, words = REJECTED[case]
    state, found = stopped(cluster, commit)
    assert (state, len(found)) == (State.REJECTED, 1), said(cluster)
    assert finding in found[0], said(cluster)
    assert words in said(cluster)
    assert cluster.sh("srun --nodes=2 echo ran").split() == ["ran", "ran"]


def test_h24_a_line_with_no_effect_says_so(cluster):
    status = cluster.deploy(**conf(f"DownNodes={cluster.name}-cpu-0 Reason=broken"))
    assert judged.warnings(status, lines=True) == [("no-effect", 4)]


def test_a_site_whose_rules_refuse_a_bare_job_names_its_own(cluster):
    assert stopped(cluster, lua(NEEDS_A_COMMENT))[0] is State.REJECTED
    cluster.edit("cluster.yaml", {"trial": "trial.sh"})
    status = cluster.deploy({"trial.sh": "#!/bin/sh\n#SBATCH --comment=trial\nsrun true\n"})
    assert judged.warnings(status) == []

    assert stopped(cluster, lua(LUA.format("if true then return slurm.ERROR end")))[0] is State.REJECTED
    assert "the trial job fails" in said(cluster)


@pytest.mark.parametrize(
    ("line", "finding"),
    [("if true; then", "script-syntax trial.sh:2"), ("#SBATCH --partiton=hi", "trial-failed trial.sh:1")],
)
def test_a_trial_job_is_itself_tried(cluster, line, finding):
    cluster.edit("cluster.yaml", {"trial": "trial.sh"})
    commit = {"files": {"trial.sh": f"#!/bin/sh\n{line}\n"}}
    assert stopped(cluster, commit) == (State.REJECTED, [finding]), said(cluster)


def test_a_failed_trial_can_be_approved_and_is_then_not_blamed_on_later_commits(cluster):
    assert stopped(cluster, REJECTED["H19"][0])[0] is State.REJECTED
    assert "slurmcd approve" in cluster.slurmcd("status", cluster.name).stdout
    judged.approve(cluster)

    status = cluster.deploy(**conf("PartitionName=all Nodes=ALL", "MaxStepCount=900"))
    assert "trial-incomplete" in [each.id for each in status.findings]


def test_another_partition_that_would_take_no_plain_job_is_a_warning(cluster):
    status = cluster.deploy(**conf(side="PartitionName=side Nodes=ALL MaxMemPerNode=20"))
    warnings = sorted(judged.warnings(status, lines=True))
    assert warnings == [("default-memory-too-large", 1), ("partition-refuses-trial", 1)]


def test_diff_shows_what_the_trial_finds(cluster):
    cluster.write(REJECTED["H17"][0]["files"])
    done = cluster.slurmcd("diff", ".")
    assert (done.returncode, "would be rejected" in done.stdout) == (1, True), done.stdout + done.stderr
    assert "node configuration" in done.stdout
