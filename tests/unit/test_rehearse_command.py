import importlib.metadata
import json
import re

import pytest
import yaml
from typer.testing import CliRunner

from reconciler.catalogue.entries import entries
from reconciler.cli.main import app
from reconciler.cli.rehearsal_pages import as_text
from reconciler.findings import Trouble
from reconciler.upgrade.live import LiveRun
from reconciler.upgrade.report import Report
from tests.support.files import write_files
from tests.support.rehearsing import PINNED, rehearsed

GROUP = "login:\n  groups:\n    - name: a\n"


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        write_files(tmp_path, files)
        return CliRunner().invoke(app, ["rehearse", "--to", "8.2", *arguments], catch_exceptions=False)

    return run


def test_text_ends_with_an_ordered_plan_and_a_go(rehearse):
    result = rehearse({"v.yaml": GROUP}, "v.yaml", "--from", "8.1.1")
    assert result.exit_code == 0
    assert "v.yaml:3: warning: Login group a" in result.stdout
    plan = result.stdout.partition("Plan:")[2]
    assert plan.index("--fix") < plan.index("the sunk chart") < plan.index("the slurm chart")
    assert plan.endswith("\nGO: 0 errors, 2 warnings.\n")


def test_an_error_is_a_no_go_and_exits_1(rehearse):
    files = {"base/v.yaml": "slurmConfig: {KillWait: 1}", "prod/v.yaml": "\nslurmConfig: {KillWait: x}"}
    result = rehearse(files, *files, "--format", "json")
    page = json.loads(result.stdout)
    assert (result.exit_code, page["go"]) == (1, False)
    assert [page["findings"][0][key] for key in ("id", "file", "line")] == ["kill-wait", "prod/v.yaml", 2]
    assert page["clusters"][0]["plan"][0] == "Correct the errors: kill-wait."


def test_each_cluster_starts_from_its_own_release_and_a_broken_one_stops_no_other(rehearse):
    files = {
        f"clusters/{name}/cluster.yaml": text
        for name, text in zip("abc", ("sunk: '7'", "", "["), strict=True)
    }
    page = json.loads(rehearse(files, ".", "--format", "json").stdout)
    assert [(each["name"], each["from"]) for each in page["clusters"]] == [("a", "7"), ("b", "8.1")]
    assert (page["go"], page["findings"][0]["id"]) == (False, "yaml-syntax")


def test_plain_values_in_the_7x_layout_start_from_7_whatever_from_says(rehearse):
    result = rehearse({"v.yaml": "moco: {enabled: true}"}, "v.yaml", "--from", "8.1", "--format", "json")
    assert json.loads(result.stdout)["findings"][0]["id"] == "release-between"


def test_markdown_keeps_the_users_words_as_words(rehearse):
    values = GROUP.replace("a\n", '"<b>|@all\\n# x"\n')
    page = rehearse({"v.yaml": values}, "v.yaml", "--format", "markdown").stdout
    assert "Login group \\<b\\>\\|@&#8203;all\\\\n\\# x loses" in page
    assert page.endswith("**GO: 0 errors, 2 warnings.**\n")


def test_fix_shows_its_diff_without_passwords_and_then_has_nothing_to_do(rehearse, tmp_path):
    values = PINNED + "accounting:\n  config:\n    PurgeJobAfter: ''\n    StoragePass: hunter2\n"
    (tmp_path / "v.yaml").symlink_to("real.yaml")
    (tmp_path / "real.yaml").touch(0o640)
    first = rehearse({"real.yaml": values}, "v.yaml", "--fix").stdout
    assert "-    PurgeJobAfter: ''\n+    PurgeJobAfter: null\n" in first
    assert "hunter2" not in first
    assert "Nothing was changed." in rehearse({}, "v.yaml", "--fix").stdout
    assert (tmp_path / "real.yaml").read_text() == values.replace("''", "null")
    assert (tmp_path / "real.yaml").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["real.yaml", "v.yaml"]


def test_fix_leaves_alone_a_base_that_an_upgraded_cluster_reads(rehearse, tmp_path):
    files = {"clusters/base.yaml": PINNED + GROUP, "clusters/old/values.yaml": "clusterName: old\n"}
    files["clusters/old/cluster.yaml"] = "{sunk: '8.1', values: [../base.yaml, values.yaml]}"
    files["clusters/new/cluster.yaml"] = "{sunk: '8.2', values: [../base.yaml]}"
    rehearse(files, "clusters/old", "--fix")
    assert (tmp_path / "clusters/base.yaml").read_text() == PINNED + GROUP
    overridden = "clusterName: old\nlogin:\n  groups: [{name: a, userPods: true}]\n"
    assert (tmp_path / "clusters/old/values.yaml").read_text() == overridden


def test_fix_gives_a_cluster_with_no_values_its_first_file(rehearse, tmp_path):
    rehearse({"clusters/a/cluster.yaml": ""}, "clusters/a", "--fix")
    assert (tmp_path / "clusters/a/values.yaml").read_text() == "compute:\n  gpusd:\n    version: 1.0.0\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--from", "8.2"],
        ["--from", "8.10"],
        ["--to", "9"],
        ["--new-layout"],
        ["--fix", "--new-layout", "--to", "7.6"],
        ["--slurm-to", "26.05"],
        ["clusters"],
        ["missing"],
    ],
)
def test_a_wrong_call_exits_2(rehearse, arguments):
    assert rehearse({"v.yaml": "", "clusters/a/cluster.yaml": ""}, "v.yaml", *arguments).exit_code == 2


def test_live_without_the_lab_says_how_to_install_it(rehearse, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda **_: [])
    with pytest.raises(Trouble) as trouble:
        rehearse({"v.yaml": ""}, "v.yaml", "--live")
    assert "pip install '.[lab]'" in trouble.value.fix


@pytest.mark.parametrize(
    "text",
    ["Login:\n  groups: [{name: a}]\nCompute:\n  ssh: {}\n", "slurm: {a: 1}"],
)
def test_a_file_with_no_known_key_is_refused_even_beside_a_good_one(rehearse, tmp_path, text):
    result = rehearse({"good.yaml": GROUP, "v.yaml": text}, "good.yaml", "v.yaml", "--fix")
    assert result.exit_code == 1
    assert result.stdout.startswith("v.yaml:1: error: No key of this file")
    assert (tmp_path / "good.yaml").read_text() == GROUP


def test_a_manifest_is_refused_by_name_even_beside_a_good_file(rehearse):
    result = rehearse({"good.yaml": GROUP, "v.yaml": "apiVersion: v1\nkind: Pod\n"}, "good.yaml", "v.yaml")
    assert result.exit_code == 1
    assert result.stdout.startswith("v.yaml:1: error: This file holds Pod")


def test_a_file_of_comments_is_the_default_values(rehearse):
    result = rehearse({"v.yaml": "# nothing\n"}, "v.yaml")
    assert result.exit_code == 0
    assert "Detection is enabled by default" in result.stdout


def test_a_key_that_the_rules_cannot_see_is_a_warning(rehearse):
    page = rehearse(
        {"v.yaml": "compute:\n  gpusd: {enabled: true}\n  securitycontext: {}\n"}, "v.yaml"
    ).stdout
    assert "v.yaml:3: warning: compute.securitycontext is not a known key" in page
    assert "Detection is enabled and" in page


def test_a_key_that_the_api_server_drops_is_named_once(rehearse):
    result = rehearse(
        {"v.yaml": PINNED + "syncer:\n  config:\n    syncer: {nope: 1}\n"}, "v.yaml", "--format=json"
    )
    assert [each["id"] for each in json.loads(result.stdout)["findings"] if each["line"] == 4] == [
        "config-schema"
    ]


def test_7x_values_get_no_plain_go_and_a_word_about_from(rehearse):
    result = rehearse({"v.yaml": "moco: {enabled: true}"}, "v.yaml", "--from", "8.1")
    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1].startswith("GO only after CoreWeave's migration to 8.0")
    assert "--from 8.1 is set aside" in result.stderr
    assert "--from" not in rehearse({}, "v.yaml", "--from", "7.5").stderr


@pytest.mark.parametrize(
    ("typed", "shown"), [("8.0.2", "8.0"), ("v7.2.0", "7.2"), ("7.x", "7.x"), ("7", "7.x")]
)
def test_from_takes_any_release_as_people_write_it(rehearse, typed, shown):
    assert rehearse({"v.yaml": ""}, "v.yaml", "--from", typed).stdout.startswith(f"v: SUNK {shown} to 8.2")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_incomplete_rules_never_give_a_plain_go(rehearse, format):
    page = rehearse({"v.yaml": ""}, "v.yaml", "--to", "8.3", "--format", format).stdout
    assert "https://docs.coreweave.com/release-notes/sunk-8-3" in page.partition("Incomplete rules")[2]
    assert page.splitlines()[-1].strip("*") == (
        "GO as far as is known: 0 errors, 1 warning. "
        "The rules for 8.3 are incomplete, so read CoreWeave's notes."
    )


@pytest.mark.parametrize(("old", "gaps"), [("8.1", []), ("7.5", ["7.6", "8.0", "8.1"])])
def test_json_says_whether_the_rules_are_complete(rehearse, old, gaps):
    page = json.loads(rehearse({"v.yaml": ""}, "v.yaml", "--from", old, "--format", "json").stdout)
    [cluster] = page["clusters"]
    assert [each["release"] for each in cluster["incomplete"]] == gaps
    assert page["complete"] == cluster["complete"] == cluster["verdict"].startswith("GO:") == (not gaps)


def test_a_slurm_conf_is_pointed_to_import(rehearse):
    assert "slurmcd import" in rehearse({"slurm.conf": "ClusterName=a\n"}, "slurm.conf").stdout


@pytest.mark.parametrize(
    ("state", "tried", "shown"),
    [
        ("Live", ["replay", "trial"], ["Replay:", "Trial:"]),
        ("Live", ["trial"], ["The replay did not run", "Trial:"]),
        ("Held", ["replay", "trial"], []),
    ],
)
def test_a_live_run_claims_only_the_replay_and_trial_that_passed(state, tried, shown):
    page = as_text(Report(rehearsed(""), live=LiveRun(state=state, tried=tried)))
    assert [each for each in ("Replay:", "The replay did not run", "Trial:") if each in page] == shown


@pytest.mark.parametrize("flags", [["--fix"], ["--fix", "--new-layout"]])
def test_fix_writes_nothing_when_the_layout_contradicts_from(rehearse, tmp_path, flags):
    values = "login:\n  image:\n    repository: example.com/login\n"
    result = rehearse({"v.yaml": values}, "v.yaml", "--from", "8.1", *flags)
    assert (result.exit_code, (tmp_path / "v.yaml").read_text()) == (1, values)
    assert "v.yaml:2: error: login.image is a key of SUNK 7.x, but --from says 8.1." in result.stdout
    assert "--from 7.5" in result.stdout


def test_fix_adds_no_old_key_and_still_says_to_compare_the_volumes(rehearse, tmp_path):
    plain = rehearse({"v.yaml": "moco: {enabled: true}\n"}, "v.yaml", "--from", "7.5", "--fix").stdout
    assert "mysqlCluster" not in (tmp_path / "v.yaml").read_text()
    assert "add --new-layout for --fix to write it" in plain

    moved = rehearse({}, "v.yaml", "--from", "7.5", "--fix", "--new-layout").stdout
    written = yaml.safe_load((tmp_path / "v.yaml").read_text())
    assert written["database"] == {"mysqlCluster": {"persistence": {"size": "128Gi"}}}
    for page in (plain, moved):
        assert "has other names for" not in page
        assert re.search("kubectl get pvc.*shared-vast.*128Gi", page.partition("Plan:")[2])


def test_a_rehearsals_finding_is_explained_without_the_table_around_it():
    ours = [each for each in entries().values() if each.topic.startswith("Rehearsing")]
    assert len(ours) > 60
    for entry in ours:
        # What `explain` prints before a finding's own text is its heading alone.
        assert CliRunner().invoke(app, ["explain", entry.id]).stdout.split("\n")[2] == "Meaning:"
        assert re.fullmatch(r"[A-Z`].*\.", entry.cells["Meaning"]), entry.id
