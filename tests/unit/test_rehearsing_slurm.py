"""What an upgrade of Slurm does, to each kind of spec."""

import pytest

from reconciler.findings import Refusal
from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import settled
from reconciler.upgrade.rehearsal import Subject, rehearse

PLAIN, CLUSTER = Subject(files=["slurm.conf"]), Subject("c")
START = "ClusterName=a\nSlurmctldHost=a\n"
OLD_LINES = "GetEnvTimeout=3\nSchedulerParameters=bf_continue,enable_job_state_cache # why\n"
NEW_LINES = "# GetEnvTimeout=3\nSchedulerParameters=bf_continue # why\n"


def rehearsed(files, old="24.11", new="26.05", subject=PLAIN):
    return rehearse(subject, MemoryTree(files), f"slurm-{old}", f"slurm-{new}")


def fix(files, subject=PLAIN):
    draft, rehearsal = settled(subject, Draft(MemoryTree(files)), rehearsed(files, subject=subject))
    assert settled(subject, draft, rehearsal)[0].texts == draft.texts
    return draft.texts


@pytest.mark.parametrize(
    ("lines", "id", "severity", "release"),
    [
        ("TopologyPlugin=topology/default", "slurm-renamed", "info", "25.05"),
        ("GetEnvTimeout=3", "obsolete-key", "warning", "25.05"),
        ("DebugFlags=FrontEnd", "bad-value", None, "25.05"),
        ("JobCompType=jobcomp/kafka", "script-not-sent", "warning", "25.05"),
        ("LogTimeFormat=iso8601,format_stderr", "slurm-deprecated", "info", "25.05"),
        ("AccountingStorageUser=a", "obsolete-key", "warning", "25.11"),
        ("JobContainerType=job_container/tmpfs", "slurm-renamed", "warning", "25.11"),
        ("DebugFlags=JobContainer", "slurm-renamed", "info", "25.11"),
        ("NodeFeaturesPlugins=node_features/knl_generic", "unknown-plugin", "warning", "25.11"),
        ("CommunicationParameters=block_null_hash", "answers-http", "info", "25.11"),
        ("MpiDefault=pmix", "pmix-topology", "warning", "25.11"),
        ("TopologyPlugin=topology/tree", "task-order", "warning", "26.05"),
        ("PartitionName=a ExclusiveUser=YES", "slurm-deprecated", "info", "26.05"),
        ("SchedulerParameters=enable_job_state_cache", "unknown-option", "warning", "26.05"),
        ("HealthCheckInterval=60", "health-check-timeout", "warning", "26.05"),
        ("PrivateData=jobs\nMetricsType=metrics/openmetrics", "metrics-private", "warning", "26.05"),
    ],
)
def test_each_change_is_found_on_the_way_to_its_release_and_on_no_other(lines, id, severity, release):
    files = {"slurm.conf": f"{START}{lines}\n"}
    for old, new in (("24.11", "25.05"), ("25.05", "25.11"), ("25.11", "26.05"), ("24.11", "26.05")):
        marks = [(each.severity, each.line) for each in rehearsed(files, old, new).findings if each.id == id]
        if old < release <= new:
            assert marks == [(severity or "error", 3)]
        elif severity:
            assert marks == []


def test_a_file_that_will_not_boot_is_a_no_go_even_if_the_error_is_not_new():
    assert not rehearsed({"slurm.conf": f"{START}KillWait=x\n"}, "25.11").go


def test_scripts_and_clients_are_searched_but_not_comments_or_prose():
    script = "cat /sys/fs/cgroup/a/job_$1/x\ncurl h/slurm/v0.0.41/ping\nsbatch --uid 5 x\n# sbatch --gid 5\n"
    script += "curl h/slurm/v0.0.42/ping\n"
    findings = rehearsed({"slurm.conf": START, "a.sh": script, "a.md": script}, "25.11").findings
    marks = {(each.file, each.line, each.id) for each in findings}
    assert marks == {
        ("a.sh", 1, "cgroup-folders"),
        ("a.sh", 2, "rest-version"),
        ("a.sh", 3, "slurm-deprecated"),
    }


def test_the_files_beside_a_slurm_conf_are_read():
    files = {"slurm.conf": f"{START}Include more.conf\n", "more.conf": OLD_LINES}
    files |= {"plugstack.conf": "# a\nrequired /a.so\n", "cgroup.conf": "CgroupPlugin=cgroup/v1\n"}
    marks = {(each.file, each.id) for each in rehearsed(files).findings}
    assert {("plugstack.conf", "spank-plugins"), ("cgroup.conf", "slurm-deprecated")} <= marks
    assert fix(files) == {"more.conf": NEW_LINES}


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ("", "rest: {args: [-vv, -dv0.0.40]}"),
        ("target: slinky", "restapi: {slurmrestd: {args: [-dv0.0.40]}}"),
    ],
)
def test_a_rest_version_that_is_gone_stops_slurmrestd(settings, values):
    findings = rehearsed({"c/cluster.yaml": settings, "c/values.yaml": values}, subject=CLUSTER).findings
    assert [each.id for each in findings if each.severity == "error"] == ["rest-version"]


def test_slinky_cannot_run_an_old_slurm():
    assert not rehearsed({"c/cluster.yaml": "target: slinky"}, new="25.05", subject=CLUSTER).go


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (OLD_LINES, NEW_LINES),
        ("JobCompType=jobcomp/kafka", "JobCompType=jobcomp/kafka\nJobCompParams=send_script"),
        ("DebugFlags=FrontEnd,\\\nJobContainer\n", "DebugFlags=Namespace\n"),
        (
            "TopologyPlugin=topology/tree\n",
            "TopologyPlugin=topology/tree\nSelectTypeParameters=CR_Core_Memory,CR_NO_DIST_TOPO_BLOCK\n",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fix_edits_a_plain_file(before, after, newline):
    texts = fix({"slurm.conf": (START + before).replace("\n", newline)})
    assert texts == {"slurm.conf": (START + after).replace("\n", newline)}


def test_fix_adds_no_line_that_would_continue_another():
    assert fix({"slurm.conf": f"{START}JobCompType=jobcomp/kafka\nPartitionName=a \\\n"}) == {}


@pytest.mark.parametrize("target", ["native", "slinky", "managed"])
def test_fix_edits_extra_conf(target):
    texts = fix({"c/cluster.yaml": f"target: {target}", "c/extra.conf": OLD_LINES}, CLUSTER)
    assert texts["c/extra.conf"].startswith(NEW_LINES)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "slurmConfig:\n  GetEnvTimeout: 3\n  KillWait: 4\n",
            "slurmConfig:\n  # GetEnvTimeout: 3\n  KillWait: 4\n",
        ),
        ("slurmConfig: {DebugFlags: [FrontEnd, Gres]}\n", "slurmConfig: {DebugFlags: [Gres]}\n"),
        (
            "slurmConfig:\n  DebugFlags:\n  - FrontEnd\n  - Gres\n",
            "slurmConfig:\n  DebugFlags:\n  # - FrontEnd\n  - Gres\n",
        ),
        (
            "controller:\n  extraConf: |-\n    GetEnvTimeout=3\n",
            "controller:\n  extraConf: |-\n    # GetEnvTimeout=3\n",
        ),
        (
            "controller: {extraConfMap: {DebugFlags: 'FrontEnd,Gres'}}\n",
            "controller: {extraConfMap: {DebugFlags: 'Gres'}}\n",
        ),
    ],
)
def test_fix_edits_values(before, after):
    rest = "compute: {generateTopology: false}\n" * before.startswith("slurmConfig")
    assert fix({"v.yaml": before + rest}, Subject(files=["v.yaml"])) == {"v.yaml": after + rest}


def test_a_new_cgroup_conf_on_slinky_starts_from_the_operators():
    files = {"v.yaml": "prologScripts:\n  a.sh: ls /sys/fs/cgroup/x/job_1\n"}
    added = "configFiles:\n  cgroup.conf: |\n    CgroupPlugin=cgroup/v2\n    IgnoreSystemd=yes\n"
    added += "    CgroupJobIdPaths=yes\n"
    assert fix(files, Subject(files=["v.yaml"])) == {"v.yaml": files["v.yaml"] + added}


@pytest.mark.parametrize(
    ("name", "text"),
    [("nginx.conf", "server {\n}\n"), ("slurm.conf", ""), ("gres.conf", "NodeName=a Name=gpu\n")],
)
def test_another_conf_file_is_refused(name, text):
    with pytest.raises(Refusal, match=r"not a slurm\.conf"):
        rehearsed({name: text}, subject=Subject(files=[name]))
