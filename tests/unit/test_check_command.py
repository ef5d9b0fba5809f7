import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from reconciler.cli.main import app
from tests.support.files import write_files


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        write_files(tmp_path, files)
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
    assert places(result) == [
        ("unknown-key", "d/x.conf", 1),
        ("wrong-file", "cgroup.conf", 1),
        ("bad-syntax", "gres.conf", 1),
    ]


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


def test_a_misspelt_cluster_file_is_named(check):
    assert "Rename clusters/b/cluster.yml to" in check({"clusters/b/cluster.yml": ""}).stdout
    result = check({"clusters/a/cluster.yaml": "", "clusters/a/files/cluster.yml": ""}, "--format=json")
    assert (result.exit_code, places(result)) == (0, [("no-effect", "clusters/b/cluster.yml", 1)])


def test_a_slurm_conf_in_a_clusters_folder_has_no_effect_unless_it_is_named(check):
    files = {"clusters/a/cluster.yaml": "", "clusters/a/slurm.conf": "KillWait=60\n"}
    assert places(check(files, "--format=json")) == [("no-effect", "clusters/a/slurm.conf", 1)]
    assert places(check({"clusters/a/cluster.yaml": "extraConf: slurm.conf"}, "--format=json")) == []


def test_a_folder_of_plain_files_says_to_name_one(check):
    assert "`slurmcd check slurm.conf`" in check({"cgroup.conf": "", "slurm.conf": ""}, ".").stdout


@pytest.mark.parametrize("text", ["# a\nClusterName=a\n# b\nKillWait=1\n", "\nInclude x\nMailDomain=a: b\n"])
def test_a_slurm_file_with_a_yaml_name_is_said_to_be_one(check, text):
    assert "a.yaml:2: error: This is written like a slurm.conf" in check({"a.yaml": text}, "a.yaml").stdout


def test_several_values_files_are_said_to_be_checked_alone(check):
    assert "checked alone" in check({"a.yaml": "", "b.yaml": ""}, "a.yaml", "b.yaml").stderr
    assert "checked alone" not in check({"c.conf": ""}, "a.yaml", "c.conf").stderr


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("GresTypes=gpu\nNodeName=a Gres=gpus:8", "Did you mean gpu?"),
        ("GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:1,GPU:8\nNodeName=a", "`GPU` is not among GresTypes"),
        ("ClusterName=c\nSlurmctldHost=h\nNodeName=a Gres=gpu:8", "Add it to GresTypes"),
        ("NodeName=a CPUs=100 Sockets=2 CoresPerSocket=32 ThreadsPerCore=2", "Slurm takes 128"),
        ("NodeName=a CPUs=10 CoresPerSocket=4", "Slurm takes 4"),
        ("PartitionName=p MaxTime=1:00:00 DefaultTime=2:00:00", "ignores DefaultTime"),
        ("PartitionName=DEFAULT DefaultTime=INFINITE\nPartitionName=p MaxTime=1-0", "ignores DefaultTime"),
    ],
)
def test_what_slurm_accepts_and_changes_is_a_warning(check, lines, words):
    result = check({"slurm.conf": f"{lines}\n"}, "slurm.conf")
    assert words in result.stdout
    assert result.stderr.endswith("\n0 errors, 1 warning\n")


@pytest.mark.parametrize(
    "lines",
    [
        "GresTypes=gpu,nic\nNodeName=a Gres=gpu:h100:8(S:0,1),nic",
        "NodeName=a Gres=gpu:8",
        "NodeName=a CPUs=64 Sockets=2 CoresPerSocket=32 ThreadsPerCore=2",
        "NodeName=a CPUs=16 Boards=2 SocketsPerBoard=2 CoresPerSocket=4",
        "NodeName=a CPUs=100 ThreadsPerCore=2",
        "PartitionName=p MaxTime=0:10 DefaultTime=0:50",
        "PartitionName=p MaxTime=UNLIMITED DefaultTime=INFINITE",
    ],
)
def test_hardware_and_times_that_agree_are_quiet(check, lines):
    assert check({"slurm.conf": f"{lines}\n"}, "slurm.conf").stdout == ""


def test_a_numbers_limit_is_named_only_when_it_is_passed(check):
    assert "takes a whole number, not `4G`" in check({"a.conf": "DefMemPerCPU=4G\n"}, "a.conf").stdout
    assert "up to 65535" in check({"a.conf": "KillWait=70000\n"}, "a.conf").stdout


def test_only_a_native_clusters_name_must_start_with_a_letter(check):
    assert "for example to slurm-1st" in check({"clusters/1st/cluster.yaml": ""}).stdout
    assert "bad-name" not in check({"clusters/1st/cluster.yaml": "target: managed"}).stdout
    refused = CliRunner().invoke(app, ["init", "2nd"])
    assert (refused.exit_code, "must start with a letter" in refused.stderr) == (2, True)


def test_a_wrong_choice_is_refused_in_plain_words(check):
    assert "'--format': 'xml' is not one of" in check({}, "--format=xml").stderr


def test_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"slurmcd {version('slurmcd')}\n"


def test_a_line_with_accents_is_quoted_whole_in_an_ascii_locale(tmp_path):
    write_files(tmp_path, {"extra.conf": "MaxJobCöunt=1\n"})
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "reconciler", "check", "extra.conf"]
    result = subprocess.run(command, cwd=tmp_path, env=ascii_locale, capture_output=True, encoding="utf-8")
    assert "| MaxJobCöunt=1\n" in result.stdout
    assert result.stderr.endswith("1 error, 0 warnings\n")
