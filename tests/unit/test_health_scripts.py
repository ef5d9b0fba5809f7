"""The workers' scripts that need no Slurm. conformance/checks/health has the rest."""

import os
import subprocess
from pathlib import Path

import pytest

from reconciler.components.health.checks import DISK, RUNNER
from reconciler.targets.native.render import render
from tests.support.rendering import spec_of
from tests.support.waiting import eventually


def install(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def etc(tmp_path):
    (tmp_path / "data").mkdir()
    settings = f"health: {{timeout: 45, disk: {{paths: [{tmp_path}/data]}}}}"
    for path, file in render(spec_of(settings=settings)).files.items():
        install(tmp_path / path, file.text)
    return tmp_path


def run(etc, check, seconds=45):
    env = {"PATH": f"{etc}/bin:{os.environ['PATH']}", "SECRET": "s"}
    command = [etc / "slurmcd/health/one", str(seconds), etc / check]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=120).stdout


def said(etc, script, **options):
    install(etc / "check", f"#!/bin/sh\n{script}\n")
    return run(etc, "check", **options)


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("echo fine", ""),
        ("echo a; echo b >&2; exit 2", "check fails: a b\n"),
        ("exit 1", "check warns: exit 1\n"),
        ("echo why$SECRET; exit 3", "check warns: exit 3: why\n"),
        ("printf 'code 0\\n\\0\\377 X=\"a\"|\\\\n*'; exit 2", "check fails: code 0 X:'a'/\\n*\n"),
        ("head -c 300000 /dev/zero | tr '\\0' x && exit 2", f"check fails: {'x' * 200}\n"),
    ],
)
def test_a_check_comes_to_one_harmless_line(etc, script, line):
    assert said(etc, script) == line


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize(("last", "line"), [("wait", "cut off after 5 s"), ("exit 2", "fails")])
def test_no_child_outlives_its_check(etc, last, line):
    assert line in said(etc, f"trap '' TERM; sleep 300 & echo $! >{etc}/pid; {last}", seconds=5)

    pid = (etc / "pid").read_text().strip()
    eventually(lambda: has_ended(pid))


@pytest.mark.parametrize(
    ("space", "inodes", "words"),
    [
        ("84%", "-", ""),
        ("85%", "1%", "disk warns: DATA is 85% full."),
        ("90%", "1%", "disk fails: DATA is 90% full; largest: "),
        ("1%", "100%", "disk fails: DATA is 100% out of inodes; largest: "),
    ],
)
def test_the_disk_check_with_a_stand_in_for_df(etc, space, inodes, words):
    install(etc / "bin/df", f"#!/bin/sh\necho 'Use% IUse%'; echo ' {space} {inodes}'\n")
    install(etc / "data/a file", "x")

    line = run(etc, DISK).replace(f"{etc}/data", "DATA")

    assert line.startswith(words)
    assert bool(line) == bool(words)


def test_the_runner_does_nothing_outside_a_worker(etc):
    install(etc / DISK, f"#!/bin/sh\n: >{etc}/ran\n")

    subprocess.run([etc / RUNNER], env={"SLURMD_NODENAME": "scratch"}, check=True, timeout=60)

    assert not (etc / "ran").exists()
