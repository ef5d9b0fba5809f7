"""What a new user is told about the mistakes that are easiest to make."""

import re
from pathlib import Path

import pytest
from typer import Typer
from typer.testing import CliRunner

from reconciler.cli.check import check
from reconciler.cli.render import render
from reconciler.importing.values import from_values

SLINKYS = "fullnameOverride: slurm\nnodesets:\n  cpu: {replicas: 2}\n"


@pytest.fixture
def run(tmp_path):
    def run(command, settings, files=()):
        for name, text in {"cluster.yaml": settings, **dict(files)}.items():
            path = tmp_path / "clusters/a" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        app = Typer()
        app.command()(command)
        return CliRunner().invoke(app, [str(tmp_path)])

    return run


def test_rendering_a_managed_cluster_says_how_to_see_its_section(run):
    told = run(render, "target: managed")
    assert (told.exit_code, told.stdout) == (0, "")
    assert "--file slurm.conf" in told.stderr


@pytest.mark.parametrize("more", ["", "partitions: 3\n"])
def test_check_says_first_that_the_values_are_slinkys(run, more):
    told = run(check, "", {"values.yaml": SLINKYS + more})
    assert "Slinky's chart" in told.stdout.splitlines()[0]
    assert told.exit_code == 1


@pytest.mark.parametrize(
    ("text", "target"), [(SLINKYS, "slinky"), ("slurmConfig: {MinJobAge: 9}\nrestapi: {}", "native")]
)
def test_import_tells_slinkys_values_from_a_stray_key_among_sunks(text, target):
    assert from_values([("v.yaml", text)], None).files["cluster.yaml"]["target"] == target


def test_a_missing_include_has_a_fix_that_works_on_managed(run):
    assert "paste its lines" in run(check, "target: managed", {"extra.conf": "Include a.conf\n"}).stdout


@pytest.mark.parametrize(("path", "file"), [("slurm", "slurm/Chart.yaml"), ("slurm.tgz", "slurm.tgz")])
def test_a_chart_that_is_not_in_the_repository_is_a_warning(run, path, file):
    settings = f"target: helm\ncharts: [{{name: slurm, path: {path}}}]"
    told = run(check, settings)
    assert "missing-chart" in told.stdout
    assert told.exit_code == 0
    assert "missing-chart" not in run(check, settings, {file: "name: slurm"}).stdout


def test_a_script_that_is_not_in_files_is_a_warning(run):
    told = run(check, "", {"extra.conf": "Prolog=/etc/slurm/a.sh\n"})
    assert "Add files/a.sh" in told.stdout
    assert told.exit_code == 0
    assert "missing-script" not in run(check, "", {"files/a.sh": "#!/bin/sh\n"}).stdout


def test_a_script_may_come_from_a_config_map(run):
    files = {"extra.conf": "Prolog=/etc/slurm/a.sh\n", "values.yaml": "controller: {etcConfigMap: site}"}
    assert "missing-script" not in run(check, "", files).stdout


def test_an_accounts_option_is_sent_under_config(run):
    assert "put it under `config`" in run(check, "accounts: {chem: {Fairshare: 10}}").stdout


def test_the_manuals_example_of_users_passes_as_pasted(run):
    page = (Path(__file__).parents[2] / "docs/reference/components.md").read_text()
    example = re.search(r"## Users and groups\s+```yaml\n(.*?)```", page, re.DOTALL)[1]
    assert run(check, example).stderr == "0 errors, 0 warnings\n"
