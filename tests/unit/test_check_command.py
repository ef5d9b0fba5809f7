import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from reconciler.cli.main import app


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)

    return run


def places(result):
    return [(f["id"], f["file"], f["line"]) for f in json.loads(result.stdout)["findings"]]


def test_an_error_exits_1_with_the_line_its_cause_and_a_fix(check):
    result = check({"extra.conf": "\nMaxJobCount=20000 Prolog=/x\n"}, "extra.conf")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "extra.conf:2: error: `Prolog` follows MaxJobCount on one line, and Slurm reads one directive a line."
        " [two-directives]",
        "    | MaxJobCount=20000 Prolog=/x",
        "    fix: Start a new line before `Prolog`.",
    ]


def test_warnings_alone_exit_0(check):
    result = check({"a.conf": "KillWait=010\n"}, "a.conf", "--format=json")
    assert (result.exit_code, places(result)) == (0, [("surprising-number", "a.conf", 1)])


@pytest.mark.parametrize(
    "arguments", [["b.conf"], ["a.conf", "--slurm=23.11"], ["a.conf", "--preflight"], ["--format=x"]]
)
def test_a_wrong_call_exits_2(check, arguments):
    assert check({"a.conf": ""}, *arguments).exit_code == 2


def test_the_release_decides_which_keys_exist(check):
    files = {"a.conf": "PrologTimeout=5\n"}
    assert [check(files, "a.conf", f"--slurm={release}").exit_code for release in ("24.11", "25.05")] == [
        1,
        0,
    ]


def test_each_of_several_files_is_checked_by_its_name_and_only_once(check):
    files = {
        "slurm.conf": "Include d/x.conf\n",
        "d/x.conf": "Nope=1\n",
        "cgroup.conf": "KillWait=1\n",
        "gres.conf": "?",
    }
    result = check(files, "slurm.conf", "d/x.conf", "cgroup.conf", "--format=json")
    assert places(result) == [("unknown-key", "d/x.conf", 1), ("wrong-file", "cgroup.conf", 1)]


def test_an_include_that_leaves_the_folder_is_not_read(check, tmp_path):
    check(
        {
            "private": "hunter2\n",
            "etc/slurm.conf": f"Include ../private\nInclude {tmp_path}/private\nInclude link\n",
        },
        "--help",
    )
    (tmp_path / "etc/link").symlink_to("../private")
    result = check({}, "etc/slurm.conf", "--format=json")
    assert [id for id, _, _ in places(result)] == ["unchecked-include"] * 3


def test_a_file_that_is_not_utf8_text_is_named_as_such(check):
    assert "UTF-16" in check({"a.conf": "KillWait=1\n".encode("utf-16")}, "a.conf").stdout
    assert "byte order mark" in check({"a.conf": "KillWait=1\n".encode("utf-8-sig")}, "a.conf").stdout
    assert check({"a.conf": "# café\nKillWait=1\n".encode("latin-1")}, "a.conf").exit_code == 0


def test_github_annotations_escape_the_users_text(check):
    result = check({"a,b:c.conf": 'KillWait="5%0A::stop"\n'}, "a,b:c.conf", "--format=github")
    (line,) = result.stdout.splitlines()
    assert line.startswith("::error file=a%2Cb%3Ac.conf,line=1,title=bad-value::")
    assert "5%250A::stop" in line


def test_a_repository_is_checked_as_it_would_be_rendered(check):
    files = {
        "clusters/a/cluster.yaml": "",
        "clusters/a/extra.conf": "KillWait=60\n",
        "clusters/b/cluster.yaml": "",
    }
    assert check(files).exit_code == 0
    result = check({"clusters/b/extra.conf": "#\nPartitionName=p Nodes=gpus\n"}, "--format=json")
    assert (result.exit_code, places(result)[0]) == (1, ("unknown-node", "clusters/b/extra.conf", 2))


def test_a_plain_file_is_checked_without_the_heavy_libraries(tmp_path):
    (tmp_path / "a.conf").write_text("KillWait=1\n")
    command = [sys.executable, "-X", "importtime", "-m", "reconciler", "check", tmp_path / "a.conf"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "reconciler.checks.files" in imported
    assert not imported & {"kubernetes", "git", "yaml"}
