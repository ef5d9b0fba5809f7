"""`check` on the cases of real-files.json, and on the slurm.conf files of the public corpus."""

import json
import re

import pytest

from reconciler.checks.plain import check_plain
from reconciler.findings import errors_in
from tests.support.real_files import run_case

# For each case, every finding as (place, severity, id), and words that it must print.
EXPECTED = {
    "amd-set-gets-nvidia-autodetect": ([], "\nAutoDetect=rsmi\n"),
    "gres-fragment-as-slurm-conf": ([], "0 errors, 0 warnings"),
    "defmem-ignores-memspeclimit": ([], "PartitionName=work Nodes=work DefMemPerCPU=5976\n"),
    "plain-no-realmemory": ([("slurm.conf:6", "warning", "no-real-memory")], "1 MiB"),
    "gres-cores-out-of-range": ([("gres.conf:1", "warning", "gres-mismatch")], "cores are 0-15"),
    "gres-fewer-devices": ([("gres.conf:1", "error", "gres-mismatch")], "gres.conf has `gpu:3`"),
    "gres-conf-without-node-gres": ([("gres.conf:1", "warning", "gres-mismatch")], "whose Gres has none"),
    "gres-gpu-without-file": ([("gres.conf:1", "warning", "gres-mismatch")], "a GPU that has no File"),
    "gres-mixed-type": ([("gres.conf:2", "error", "conflicting-settings")], "some have Type"),
    "shard-without-gpu": (
        [("slurm.conf:5", "error", "conflicting-settings"), ("slurm.conf:6", "warning", "no-real-memory")],
        "GresTypes has no gpu",
    ),
    "siblings-not-reported": (
        [
            ("slurm.conf:5", "warning", "no-real-memory"),
            ("cgroup.conf:1", "error", "unknown-key"),
            ("gres.conf:1", "error", "unknown-key"),
        ],
        "Did you mean Name?",
    ),
    "moved-option": (
        [("slurm.conf:5", "warning", "unknown-option"), ("slurm.conf:6", "warning", "no-real-memory")],
        "Move it to DependencyParameters",
    ),
    "template-many-errors": ([("slurm.conf:1", "error", "template")], "Jinja"),
}


def findings_in(said):
    found = re.findall(r"(?m)^(\S+): (error|warning|info): .* \[([\w-]+)\]$", said)
    return [each for each in found if each[2] != "not-provided"]  # Said of any values that SUNK may have run.


@pytest.mark.parametrize("id", EXPECTED)
def test_each_case_gets_the_right_findings(shared, tmp_path, id):
    findings, words = EXPECTED[id]
    said = run_case(shared, tmp_path, id).said
    assert findings_in(said) == findings
    assert words in said


def test_every_case_that_check_missed_is_among_them(shared):
    cases = json.loads((shared / "cases/real-files.json").read_text())
    assert {each["id"] for each in cases if each["kind"] == "missed by check"} <= EXPECTED.keys()


def test_examples_are_checked_as_the_files_that_they_are_examples_of(shared, tmp_path):
    ran = run_case(
        shared, tmp_path, "conf-example-name", "slurmcd check slurm.conf.example cgroup.conf.example"
    )
    assert ran.code == 0
    assert findings_in(ran.said) == [
        ("slurm.conf.example:5", "warning", "no-real-memory"),
        ("cgroup.conf.example:1", "warning", "no-effect"),
    ]


def test_a_correct_public_slurm_conf_gets_at_most_three_warnings_and_these_are_all(shared):
    """Each names something that is dead or missing. The errors are pinned by the test of measured answers."""
    results = [check_plain(path, "26.05") for path in (shared / "corpus").rglob("slurm.conf")]
    correct = [
        [each for each in found if each.severity == "warning"] for found in results if not errors_in(found)
    ]
    assert len(correct) >= 6
    assert max(map(len, correct)) <= 3
    assert {(each.id, each.text.split()[0]) for found in correct for each in found} == {
        ("no-effect", "ConstrainRAMSpace=yes"),
        ("no-real-memory", "NodeName=f0101"),
        ("obsolete-key", "FastSchedule=1"),
    }
