"""With this machine's own interpreters."""

import sys

import pytest

from reconciler.findings import Origin
from reconciler.judge.syntax import script_faults
from reconciler.preflight.local import ProcessShell
from reconciler.slurm.files import SlurmFile


def faults(text, unseen=()):
    files = {"x": SlurmFile.from_user("files/x", text)}
    found = script_faults(files, ["x"], ProcessShell(), "here", unseen, Origin("cluster.yaml"))
    return [(each.finding.id, each.finding.line) for each in found]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#!/bin/sh\necho 'it'\"'\"s\n", []),
        ("#!/bin/sh -e\n\nfi\n", [("script-syntax", 3)]),
        ("#! /usr/bin/env -S bash -e\nif true; then\n", [("script-syntax", 2)]),
        ("#!/bin/bash\nshopt -s extglob\ncase a in @(a|b)) ;; esac\n", []),
        (f"#!{sys.executable}\nimport nothing_installed\n", []),
        (f"#!{sys.executable}\n\ndef f(:\n    pass\n", [("script-syntax", 3)]),
        ("#!/usr/bin/env no-such-program\n", [("missing-interpreter", 1)]),
        ("#!/bin/sh\r\n", [("missing-interpreter", 1)]),
        ("#!/bin/cat\nnot a language\n", []),
    ],
)
def test_a_script_must_have_its_interpreter_and_parse(text, expected):
    assert faults(text) == expected


def test_a_script_is_not_run(tmp_path):
    assert faults(f"#!/bin/sh\ntouch {tmp_path}/ran\n") == []
    assert list(tmp_path.iterdir()) == []


def test_an_interpreter_on_a_volume_is_not_looked_for():
    assert faults("#!/opt/tools/python\n", unseen=["/opt/tools"]) == []
