import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from reconciler.cli.init import starter_files
from reconciler.cli.manifests import as_yaml
from reconciler.slurm.comments import meanings
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.scontrol import parse_records

CLUSTERS = Path(__file__).parents[2] / "clusters"


def slurmcd(folder, *arguments):
    command = [sys.executable, "-m", "reconciler", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def test_the_demo_is_the_starter_and_every_example_passes_check():
    assert {each.name: each.read_text() for each in (CLUSTERS / "demo").iterdir()} == starter_files()
    assert slurmcd(CLUSTERS, "check", ".").returncode == 0


def test_init_makes_a_cluster_that_renders_the_same_bytes_twice_with_no_key(tmp_path):
    assert slurmcd(tmp_path, "init", "mine").stdout == "clusters/mine\n"
    first, second = (slurmcd(tmp_path, "render", "clusters/mine").stdout for _ in range(2))
    kinds = {each["kind"] for each in yaml.safe_load_all(first)}
    assert first == second
    assert "StatefulSet" in kinds
    assert "Secret" not in kinds


def test_init_overwrites_nothing_and_refuses_a_name_that_kubernetes_would(tmp_path):
    (tmp_path / "clusters" / "mine").mkdir(parents=True)
    assert slurmcd(tmp_path, "init", "mine").returncode == 1
    assert slurmcd(tmp_path, "init", "My_Cluster").returncode == 2
    assert [each.name for each in tmp_path.rglob("*")] == ["clusters", "mine"]


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_other_line_ends_hide_no_directive(tmp_path, ending):
    slurmcd(tmp_path, "init", "mine")
    (tmp_path / "clusters/mine/extra.conf").write_bytes(f"\ufeff# Note{ending}KillWait=9{ending}".encode())
    assert "\n# Note\nKillWait=9\n" in slurmcd(tmp_path, "render", ".", "--file", "slurm.conf").stdout


@pytest.mark.parametrize("command", [["status"], ["diff", str(CLUSTERS / "demo")], ["suspend", "demo"]])
def test_no_kubeconfig_is_one_clear_message(tmp_path, command):
    done = slurmcd(tmp_path, *command)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "There is no kubeconfig" in done.stderr


def test_strings_that_kubectl_would_retype_are_quoted():
    assert as_yaml([{"a": ["y", "1e3", "08", "0o17"]}]) == '---\na:\n- "y"\n- "1e3"\n- "08"\n- "0o17"\n'


def test_only_comments_and_blank_lines_are_left_out_of_a_comparison():
    def meaning(text, name="slurm.conf"):
        return meanings({name: SlurmFile(text)})

    assert meaning("A=1\n") == meaning("# why\n\nA=1  # more\n")
    assert meaning("A=a\\#b\n") != meaning("A=a\\#c\n")
    assert meaning("A=1\\\n\nB=2\n") != meaning("A=1\\\nB=2\n")
    assert meaning("#!/bin/sh\n", "prolog.sh") != meaning("#!/bin/bash\n", "prolog.sh")
    assert meaning("color=#ff0000\n", "x.conf") != meaning("color=#00ff00\n", "x.conf")


def test_a_file_that_slurm_includes_has_comments_like_its_own():
    def meaning(text):
        return meanings({"slurm.conf": SlurmFile("Include x.conf\n"), "x.conf": SlurmFile(text)})

    assert meaning("KillWait=5 # one\n") == meaning("KillWait=5 # two\n")


def test_a_drain_reason_cant_pass_for_a_nodes_state():
    (node,) = parse_records("NodeName=n1 OS=Linux 6.1 #1 State=MIXED+DRAIN Reason=set State=IDLE [root@1]\n")
    assert (node["OS"], node["State"]) == ("Linux 6.1 #1", "MIXED+DRAIN")
