"""`rehearse` takes releases of SUNK, Slinky and Slurm, and gives no go for files that they don't concern."""

import json

import pytest
from typer.testing import CliRunner

from reconciler.cli.main import app
from tests.support.files import write_files

SLINKYS, SUNKS = "nodesets: {slinky: {replicas: 2}}\n", "slurmConfig: {KillWait: 45}\n"
CONTROLLER = "apiVersion: slinky.slurm.net/v1beta1\nkind: Controller\nspec: {extraConf: KillWait=45}\n"


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, arguments):
        write_files(tmp_path, files)
        return CliRunner().invoke(app, ["rehearse", *arguments.split()], catch_exceptions=False)

    return run


def test_a_no_go_for_slinky_becomes_a_go_with_fix(rehearse):
    first = rehearse({"v.yaml": SLINKYS}, "v.yaml --from slinky-v1.1.2 --to slinky-1.2")
    assert (first.exit_code, first.stdout.splitlines()[0]) == (1, "v: Slinky 1.1 to 1.2")
    assert "1. Run this again with --fix" in first.stdout
    assert rehearse({}, "v.yaml --to slinky-1.2 --fix --format markdown").stdout.endswith(
        "**GO: 0 errors, 0 warnings.**\n"
    )


@pytest.mark.parametrize("values", ["", "accounting: {enabled: true}", "clusterName: a"])
def test_values_that_both_charts_could_have_are_taken_for_slinkys(rehearse, values):
    page = json.loads(rehearse({"v.yaml": values}, "v.yaml --to slinky-1.2 --format json").stdout)
    assert [page["findings"][0][key] for key in ("id", "file")] == ["set-deleted", "v.yaml"]
    assert rehearse({}, "v.yaml --to slinky-1.2 --fix").exit_code == 0


@pytest.mark.parametrize(
    ("settings", "release", "start"),
    [
        ("{target: slinky, slinky: '1.0'}", "slinky-1.2", "slinky-1.0"),
        ("target: managed", "slinky-1.2", "slinky-1.1"),
        ("slurm: '24.11'", "slurm-26.05", "slurm-24.11"),
        ("", "slurm-25.11", "slurm-25.05"),
    ],
)
def test_the_start_is_the_specs_release_or_else_the_one_before(rehearse, settings, release, start):
    page = json.loads(rehearse({"c/cluster.yaml": settings}, f"c --to {release} --format json").stdout)
    assert [page["clusters"][0][key] for key in ("from", "to")] == [start, release]


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"v.yaml": SLINKYS}, "v.yaml --to 8.2"),
        ({"v.yaml": CONTROLLER}, "v.yaml --to 8.2"),
        ({"c/cluster.yaml": "target: slinky", "c/values.yaml": SLINKYS}, "c --to 8.2"),
        ({"c/cluster.yaml": "target: helm", "c/values.yaml": SLINKYS}, "c --to 8.2"),
        ({"v.yaml": SUNKS}, "v.yaml --to slinky-1.2"),
        ({"c/cluster.yaml": ""}, "c --to slinky-1.2"),
        ({"clusters/c/cluster.yaml": ""}, ". --to slinky-1.2"),
    ],
)
def test_files_of_another_product_are_refused(rehearse, files, arguments):
    result = rehearse(files, f"{arguments} --fix")
    assert result.exit_code == 1
    assert "[wrong-product]" in result.stdout


@pytest.mark.parametrize("release", ["slinky-1.2", "slurm-26.05"])
@pytest.mark.parametrize(
    "text", ["replicaCount: 1\nimage: {tag: a}", "apiVersion: v1\nkind: Pod", "[", "- a", "nodesets: 3", "\0"]
)
def test_a_file_that_is_none_of_ours_is_a_no_go(rehearse, text, release):
    assert rehearse({"v.yaml": text}, f"v.yaml --to {release} --fix").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--from 8.1 --to slinky-1.2", "--from is a release of SUNK"),
        ("--from slinky-1.1 --to slurm-26.05", "--from is a release of Slinky"),
        ("--to slinky-1.2 --live", "only SUNK's upgrades"),
        ("--to slinky-1.0", "a later release"),
        ("--to 1.2", "use slinky-1.2"),
        ("--to 26.05", "use slurm-26.05"),
        ("--to slinky-1.3", "choose from"),
    ],
)
def test_a_wrong_call_says_why(rehearse, arguments, said):
    result = rehearse({"v.yaml": SLINKYS}, f"v.yaml {arguments}")
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_a_repository_passes_over_clusters_that_the_product_does_not_run(rehearse):
    files = {"clusters/a/cluster.yaml": "", "clusters/b/cluster.yaml": "target: slinky"}
    result = rehearse(files, ". --to slinky-1.2")
    assert result.exit_code == 0
    assert result.stderr.startswith("Passed over, since Slinky does not run them: a.\n")
    assert rehearse({}, "clusters/a clusters/b --to slinky-1.2").exit_code == 1


def test_fix_leaves_alone_a_file_that_two_clusters_read(rehearse, tmp_path):
    files = {"clusters/base.yaml": "controller:\n  extraConf: |\n    KillWait=45\n"}
    for name in "ab":
        files[f"clusters/{name}/cluster.yaml"] = "{target: slinky, values: [../base.yaml, values.yaml]}"
        files[f"clusters/{name}/values.yaml"] = ""
    assert rehearse(files, ". --from slinky-1.0 --to slinky-1.2 --fix").exit_code == 0
    assert (tmp_path / "clusters/base.yaml").read_text() == files["clusters/base.yaml"]
    for name in "ab":
        assert f"name: {name}-slurm-auth-jwths256" in (tmp_path / f"clusters/{name}/values.yaml").read_text()
        assert "ReturnToService=2" in (tmp_path / f"clusters/{name}/extra.conf").read_text()


def test_a_password_that_fix_copies_is_not_shown(rehearse, tmp_path):
    values = (
        "loginsets:\n  slinky:\n    enabled: true\n    sssdConf: |\n      ldap_default_authtok = hunter2\n"
    )
    result = rehearse({"v.yaml": values}, "v.yaml --to slinky-1.1 --fix")
    assert (tmp_path / "v.yaml").read_text().count("hunter2") == 2
    assert "hunter2" not in result.stdout


def test_fix_edits_sunks_values_inside_a_manifest_too(rehearse, tmp_path):
    manifest = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  values:\n    " + SUNKS
    rehearse({"v.yaml": manifest}, "v.yaml --to 8.2 --fix")
    assert (
        tmp_path / "v.yaml"
    ).read_text() == f"{manifest}    compute:\n      gpusd:\n        version: 1.0.0\n"


def test_fix_makes_the_files_folder(rehearse, tmp_path):
    rehearse(
        {"c/cluster.yaml": "slurm: '25.05'", "c/extra.conf": "MpiDefault=pmix\n"}, "c --to slurm-25.11 --fix"
    )
    assert (tmp_path / "c/files/mpi.conf").read_text() == "PMIxShareServerTopology=true\n"
