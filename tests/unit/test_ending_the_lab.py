"""Exit codes, signals and half-built downloads, with no cluster."""

import os
import signal
import subprocess
import sys

import pytest

from conformance.lab.cache import cached, fingerprint

IN_FRONT = """
import os, sys
from conformance.lab.signals import run_in_front
sys.exit(run_in_front(["sh", "-c", sys.argv[1]], os.environ, grace=int(sys.argv[2])))
"""
UNWINDING = """
import time
from conformance.lab.signals import unwind_on_signal
unwind_on_signal()
try:
    print("working", flush=True)
    time.sleep(600)
finally:
    print("cleaning", flush=True)
    input()
    print("clean")
"""
WITHOUT_THE_EXTRA = """
import sys
from reconciler.cli.main import main
sys.modules["rattler"] = None
main()
"""


def python(program, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.parametrize(("script", "code"), [("read code; exit $code", 7), ("kill -9 $$", 137)])
def test_the_command_gets_our_input_and_we_exit_as_it_did(script, code):
    with python(IN_FRONT, script, "600") as lab:
        lab.communicate("7\n")
    assert lab.returncode == code


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command(number):
    with python(IN_FRONT, "trap 'exit 9' INT TERM; echo ready; read _", "600") as lab:
        lab.stdout.readline()
        lab.send_signal(number)
        assert lab.wait(120) == 9


def test_a_command_that_ignores_the_signal_is_killed():
    with python(IN_FRONT, "trap '' TERM; echo ready; read _", "1") as lab:
        lab.stdout.readline()
        lab.terminate()
        assert lab.wait(120) == 137


def test_a_second_ctrl_c_does_not_interrupt_the_clean_up():
    with python(UNWINDING) as lab:
        for line in ("working\n", "cleaning\n"):
            assert lab.stdout.readline() == line
            lab.send_signal(signal.SIGINT)
        assert lab.communicate("\n") == ("clean\n", "")
    assert lab.returncode == 130


def test_a_build_that_was_cut_short_starts_again_and_a_whole_one_is_kept():
    def cut_short(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", "1", cut_short)
    folder = cached("thing", "1", lambda folder: (folder / "whole").touch())
    assert cached("thing", "1", cut_short) == folder
    assert [file.name for file in folder.iterdir()] == ["whole"]


def test_a_recipe_is_rebuilt_when_one_of_its_files_changes(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM a")
    before = fingerprint(tmp_path)
    os.utime(tmp_path / "Dockerfile", (0, 0))
    assert fingerprint(tmp_path) == before
    (tmp_path / "Dockerfile").write_text("FROM b")
    assert fingerprint(tmp_path) != before


def test_without_the_extra_the_lab_says_how_to_install_it():
    with python(WITHOUT_THE_EXTRA, "lab", "run", "--", "true") as lab:
        _, said = lab.communicate()
    assert lab.returncode == 1
    assert "pip install '.[lab]'" in said
    assert "Traceback" not in said
