"""The helm target as far as `check` sees it, with no helm."""

import pytest

from reconciler.candidate import candidate_in
from reconciler.findings import errors_in
from reconciler.slurm.compare import compare
from reconciler.slurm.files import SlurmFile
from reconciler.spec.load import find_clusters
from reconciler.spec.memory import MemoryTree
from reconciler.targets.helm.charts import charts_of
from reconciler.targets.helm.generated import filled, with_placeholders

SLURM = "{name: slurm, path: slurm}"
REMOTE = "{name: %s, repository: 'oci://registry.example/charts', version: %s}"


def candidate(*entries, values="", more=""):
    settings = "target: helm\ncharts:\n" + "".join(f"  - {each}\n" for each in entries) + more
    files = {"c/cluster.yaml": settings, "c/values.yaml": values, "c/slurm/Chart.yaml": "name: slurm"}
    return candidate_in(MemoryTree(files), "c")


def errors(*entries, **rest):
    return [(each.id, each.line) for each in errors_in(candidate(*entries, **rest).findings)]


def test_sunk_goes_before_slurm_and_the_rest_keep_their_order():
    spec = candidate("{name: a, path: a}", SLURM, "{name: b, path: b}", "{name: op, path: x/sunk}").spec
    assert [each.name for each in charts_of(spec)] == ["a", "op", "slurm", "b"]


def test_sunks_defaults_and_patched_keys_pass(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert candidate(SLURM, values="slurmConfig: {SUNKJobDashboardURL: 'https://x.example'}").findings == []


def test_the_values_are_checked():
    assert errors(SLURM, values="slurmConfig:\n  KillWiat: 3\n") == [("unknown-key", 2)]


@pytest.mark.parametrize(
    "entry",
    [
        "slurm",
        "{name: slurm}",
        "{name: --debug, path: a}",
        "{name: a, path: a, namespace: Big}",
        "{name: a, path: a, version: 1.0.0}",
        "{name: a, path: a, valeus: []}",
        "{name: a, path: a, values: {x: 1}}",
        "{name: a, repository: 'https://x.example'}",
        "{name: a, repository: 'https://me:hunter2@x.example', version: 1.0.0}",
        "{name: a, repository: 'https://x.example', chart: --debug, version: 1.0.0}",
        REMOTE % ("a", "8.x"),
        "{name: slurm, path: a, namespace: other}",
        "{name: slurm, path: a, values: [a.yaml]}",
    ],
)
def test_a_bad_entry_is_refused_at_its_line(entry):
    assert errors(entry) == [("bad-chart", 3)]
    assert "hunter2" not in str(candidate(entry).findings)


def test_there_must_be_charts_and_each_only_once():
    assert errors() == [("bad-chart", 2)]
    assert errors(SLURM, SLURM) == [("bad-chart", 4)]


def test_the_slurm_chart_may_be_ahead_of_neither_its_checks_nor_its_operator():
    assert errors(REMOTE % ("slurm", "8.2.0"), more='sunk: "8.1"') == [("chart-version", 3)]
    assert errors(REMOTE % ("slurm", "8.2.0"), REMOTE % ("sunk", "8.1.0")) == [("chart-version", 3)]
    assert errors(REMOTE % ("slurm", "8.1.0"), REMOTE % ("sunk", "8.2.0"), more='sunk: "8.1"') == []


def test_a_generated_variable_keeps_its_live_value_when_it_moves():
    one, other = ([{"name": "NEW", "value": "1"}, {"name": "KEY", "value": each}] for each in "ab")
    stable = with_placeholders(one, other, [])
    assert filled(stable, one, [{"name": "KEY", "value": "live"}])[1]["value"] == "live"
    assert filled(stable, one, None) == one


@pytest.mark.parametrize(
    ("line", "live", "ids"),
    [
        ("KillWait=41", "41 sec", []),
        ("KillWait=41", "30 sec", ["value-not-live"]),
        ("PrologFlags=alloc", "Alloc,Contain", []),
        ("PriorityType=priority/basic", "priority/multifactor", ["value-not-live"]),
        ("PriorityDecayHalfLife=7-0", "7-00:00:00", ["not-verified"]),
        ("SwitchType=switch/none", "(null)", ["not-verified"]),
        ("SUNKJobDashboardURL=x", None, ["not-verified"]),
        ("PartitionName=long", None, ["value-not-live"]),
    ],
)
def test_only_a_plain_difference_from_the_controller_is_a_failure(line, live, ids):
    config = {line.partition("=")[0]: live} if live else {}
    found = compare({"slurm.conf": SlurmFile.from_user("values.yaml", line)}, config, {})
    assert [each.id for each in found] == ids


def test_a_charts_template_is_not_taken_for_a_cluster():
    paths = ("c/cluster.yaml", "c/app/Chart.yaml", "c/app/templates/cluster.yaml", "templates/cluster.yaml")
    assert find_clusters(MemoryTree(dict.fromkeys(paths, "")), "") == ["c", "templates"]
