import json
from itertools import pairwise

import pytest
from typer.testing import CliRunner

from reconciler.cli.main import app
from reconciler.findings import errors_in
from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.products import SUNK
from reconciler.upgrade.rehearsal import Subject, rehearse, upgrade_errors
from reconciler.upgrade.report import Report
from tests.support.rehearsing import SUBJECT, marks, tree_of

NODES = "compute: {nodes: {cpu: {enabled: true, replicas: 1}, spare: {enabled: false}}}\n"
UNSURE = "slurm-may-refuse"


def partition(config):
    return f"partitions: {{p: {{enabled: true, config: {{{config}}}}}}}"


def rehearsed(line, way="8.1 8.2"):
    return rehearse(Subject(files=["v.yaml"]), MemoryTree({"v.yaml": NODES + line}), *way.split())


def refusals(rehearsal):
    found = [each for each in rehearsal.findings if each.severity == "error" or each.id == UNSURE]
    return [(each.id, each.line) for each in found]


@pytest.mark.parametrize("way", ["7.2 7.5", "7.5 8.0", "8.1 8.2", "8.2 8.3"])
@pytest.mark.parametrize(
    ("line", "id"),
    [
        ("slurmConfig: {MaxJobCount: lots}", "bad-value"),
        ("slurmConfig: {MaxJobCont: 5}", "unknown-key"),
        ("slurmConfig: {PreemptMode: REQUEUE}", "conflicting-settings"),
        ("slurmConfig: {SchedulerType: sched/backfil}", "unknown-plugin"),
        ("slurmConfig: {cgroupConfig: {ConstrainCores: maybe}}", "bad-value"),
        ("accounting: {config: {DbdPort: many}}", "bad-value"),
        (partition("Nodes: nosuch"), "unknown-node"),
        (partition("Nodes: cpu, MaxTime: forever"), "bad-value"),
    ],
)
def test_what_slurm_refuses_is_a_no_go_at_its_line(way, line, id):
    rehearsal = rehearsed(line, way)
    assert refusals(rehearsal) == [(id, 2)]
    assert Report(rehearsal).verdict.startswith("NO-GO: 1 error")


@pytest.mark.parametrize(
    "line",
    [
        "slurmConfig: {CoreWeaveOwnThing: 1}",
        "slurmConfig: {PreemptType: preempt/not_in_the_lab}",
        "slurmConfig: {MaxJobCount: '{{ .Values.jobs }}'}",
        "slurmConfig: {MaxJobCount: '${JOBS}'}",
        "slurmConfig: {SlurmctldParameters: enable_stepmgr}",
        "slurmConfig: {PrivateData: 'jobs, usage'}",
        "slurmConfig: {HealthCheckTimeout: 30}",
        partition("Nodes: 'cpu-[0-3]'"),
        partition("Nodes: spare"),
    ],
)
def test_what_sunk_may_make_good_only_qualifies_the_go(line):
    rehearsal = rehearsed(line)
    assert refusals(rehearsal) == [(UNSURE, 2)]
    assert Report(rehearsal).verdict.startswith("GO as far as is known: 0 errors")
    assert Report(rehearsal).verdict.endswith(f"Slurm may refuse 1 setting: see {UNSURE}.")


def test_the_image_settles_which_slurm_reads_a_key():
    line = "slurmConfig: {HealthCheckTimeout: 30}\ncontroller: {image: {tag: %s}}"
    assert refusals(rehearsed(line % "v26.05.1")) == []
    assert refusals(rehearsed(line % "v25.11.1")) == [("unknown-key", 2)]


@pytest.mark.parametrize("pair", [*pairwise(each for each in SUNK.releases if each != "7")])
def test_sunks_defaults_and_what_only_slurmcd_forbids_are_not_refused(pair):
    line = "slurmConfig: {SUNKJobDashboardURL: 'https://x', StateSaveLocation: /tmp/s, AuthType: auth/munge}"
    assert refusals(rehearsed(line, " ".join(pair))) == []


def test_a_fault_that_a_rule_names_is_named_once():
    assert refusals(rehearsed("slurmConfig: {KillWait: x}")) == [("kill-wait", 2)]


def test_a_clusters_extra_conf_counts_and_the_daemon_leaves_it_to_check():
    tree = tree_of(NODES, files={"extra.conf": "\nMaxJobCount=lots\n"})
    assert marks(errors_in(rehearse(SUBJECT, tree, "8.1", "8.2").findings)) == ["error extra.conf:2"]
    assert upgrade_errors(SUBJECT.load(tree), tree, "8.1") == []


def test_it_is_a_no_go_for_slinky_too(tmp_path):
    (tmp_path / "v.yaml").write_text("nodesets: {}\ncontroller:\n  extraConf: MaxJobCount=lots\n")
    flags = ["--from", "slinky-1.0", "--to", "slinky-1.1", "--format", "json"]
    page = json.loads(CliRunner().invoke(app, ["rehearse", str(tmp_path / "v.yaml"), *flags]).stdout)
    assert not page["go"]
    assert ("bad-value", 3) in [(each["id"], each["line"]) for each in page["findings"]]
