"""A new SUNK version is a new row of one table."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import reconciler
from reconciler.cli.main import app
from reconciler.spec.sunk_versions import fitting_chart, of_chart, previous
from tests.support.files import write_files

# In a process of its own, since the row has to be there before any other module is imported.
WITH_A_NEW_ROW = """
import sys
from dataclasses import replace
from reconciler.spec.sunk_versions import VERSIONS
VERSIONS["8.4"] = replace(VERSIONS["8.3"], name="8.4")
from reconciler.cli.main import main
main()
"""
# Something for each column.
VALUES = """
slurmConfig: {TaskPlugin: '', KillWait: null, cgroupConfig: {ConstrainCores: ''}}
controller: {securityContext: {readOnlyRootFilesystem: true}}
compute:
  volumes: [{name: scratch, emptyDir: {}}]
  volumeMounts: [{name: scratch, mountPath: /scratch}]
  nodes: {cpu: {enabled: true, replicas: 1, resources: {limits: {cpu: 2, memory: 8Gi}}}}
login: {groups: [{name: a}]}
"""
CHART = "target: helm\ncharts: [{name: slurm, repository: 'oci://charts.example', version: VERSION.0}]"


@pytest.fixture
def slurmcd(tmp_path):
    def run(version, command, settings="", values=VALUES):
        cluster = f"sunk: 'VERSION'\n{settings}".replace("VERSION", version)
        write_files(tmp_path, {"c/cluster.yaml": cluster, "c/values.yaml": values})
        words = [sys.executable, "-c", WITH_A_NEW_ROW, *command.split()]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        return (done.stdout + done.stderr).replace(version, "VERSION")

    return run


@pytest.mark.parametrize(
    ("command", "files", "telling"),
    [
        ("render c", {}, "readOnlyRootFilesystem: true"),
        ("check c", {"values": "syncer: {config: {syncer: {maxConcurrentReconciles: x}}}"}, "1 error"),
        ("check c", {"settings": CHART, "values": "{}"}, "0 errors"),
    ],
)
def test_a_copy_of_8_2_behaves_as_8_2(slurmcd, command, files, telling):
    said = slurmcd("8.4", command, **files)
    assert telling in said
    assert said == slurmcd("8.2", command, **files)


def test_an_upgrade_to_a_copy_starts_from_the_last_and_has_incomplete_rules(slurmcd):
    said = slurmcd("8.4", "rehearse c --to 8.4")
    assert said.startswith("c: SUNK 8.3 to VERSION")
    assert "Before and after" not in said
    assert "The rules for VERSION are incomplete" in said


def test_no_module_compares_with_a_sunk_version():
    found = [
        f"{path.name}:{node.lineno}"
        for path in Path(reconciler.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Compare) and re.search(r"'(7|8\.\d)'|\([78], \d\)", ast.unparse(node))
        # There "7" marks a key of the old layout.
        if path.name != "shapes.py"
    ]
    assert found == []


def test_each_version_but_the_oldest_has_a_previous_one():
    assert [previous(each) for each in ("7.0", "7", "7.6", "8.0", "8.2")] == [
        None,
        "7.4",
        "7.5",
        "7.6",
        "8.1",
    ]


def test_a_chart_gets_its_own_rules_or_the_last_before_it():
    charts = [(6, 9), (7, 0), (7, 5), (7, 9), (8, 0), (8, 2), (9, 0)]
    assert [of_chart(*each) for each in charts] == [None, "7.0", "7.5", "7.6", "8.0", "8.2", "8.3"]


def test_a_spec_that_names_the_nearest_of_the_first_three_versions_still_fits_its_chart():
    charts = [(7, 1), (8, 0), (8, 1), (8, 3)]
    fitting = [{"7", "7.1"}, {"8.0", "8.1"}, {"8.1"}, {"8.2", "8.3"}]
    assert [fitting_chart(*each) for each in charts] == fitting


@pytest.mark.parametrize("given", ["6.10", "7.9", "8.10", "99.0"])
def test_a_version_with_no_row_is_not_rehearsed(tmp_path, given):
    assert (
        "choose from 7.0, 7.1" in CliRunner().invoke(app, ["rehearse", str(tmp_path), "--to", given]).output
    )
