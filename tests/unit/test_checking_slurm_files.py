import random
import re

import pytest

from reconciler.checks.files import CHECKED_FILES, check_files
from reconciler.findings import Origin
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import RELEASES
from tests.support.conf_examples import BASE, EXAMPLES, findings_of
from tests.support.conf_mutations import SLIPS, VALUES, mutated_files, valid_files, with_plumbing


def kinds(findings):
    return [f"{finding.severity} {finding.id}" for finding in findings]


def after_defaults(defaults, *lines):
    """As slurmcd renders it: its own lines have no origin, and extra.conf comes last."""
    ours = [(line, None) for line in (BASE + defaults).splitlines()]
    users = [(line, Origin("extra.conf", number)) for number, line in enumerate(lines, 1)]
    return check_files({"slurm.conf": SlurmFile.from_lines(ours + users)}, "26.05", Origin("cluster.yaml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: f"{example.expected} {example.lines[:40]}")
def test_each_example_gives_its_finding(example):
    found = kinds(findings_of(example.files, example.release))
    assert example.expected in found if example.expected else not found
    assert example.expected.startswith("error") or not any(kind.startswith("error") for kind in found)


def test_every_fault_is_reported_in_one_run_with_its_line_and_fix():
    findings = after_defaults("", "MaxJobCnt=1", "", "DefMemPerCPU=4G", "SchedulerParameters=bf_contnue")
    assert [(f.file, f.line, f.text, f.fix) for f in findings] == [
        ("extra.conf", 1, "MaxJobCnt=1", "Did you mean MaxJobCount?"),
        ("extra.conf", 3, "DefMemPerCPU=4G", "Give it in megabytes with no unit: 4096."),
        ("extra.conf", 4, "SchedulerParameters=bf_contnue", "Did you mean bf_continue?"),
    ]


def test_overriding_a_default_is_silent_unless_list_items_are_lost():
    defaults = "KillWait=30\nSchedulerParameters=defer,bf_window=60\n"
    assert not after_defaults(defaults, "KillWait=60", "SchedulerParameters=bf_window=9,defer,bf_continue")
    (finding,) = after_defaults(defaults, "SchedulerParameters=bf_window=9")
    assert (finding.id, finding.file, "`defer`" in finding.message) == ("list-replaced", "extra.conf", True)


def test_a_clash_with_a_default_is_laid_on_the_users_line():
    (finding,) = after_defaults("PreemptType=preempt/qos\nPreemptMode=CANCEL\n", "PreemptMode=OFF")[:1]
    assert (finding.file, finding.line) == ("extra.conf", 1)


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        (["PartitionName=p allocnodes=all"], ["error bad-value"]),
        (["PartitionName=DEFAULT AllocNodes=ALL", "PartitionName=p"], []),
        (["PartitionName=p PowerDownOnIdle=YES"], ["error conflicting-settings"]),
        (["PartitionName=p PowerDownOnIdle=YES", "ResumeProgram=/up", "SuspendProgram=/down"], []),
        (["PartitionName=p PowerDownOnIdle=NO"], []),
        (
            ["SchedulerType=sched/builtin", "SchedulerParameters=sched_interval=-1"],
            ["error conflicting-settings"],
        ),
        (["SchedulerParameters=bf_interval=-1,sched_interval=-1"], ["error conflicting-settings"]),
        (["SchedulerParameters=sched_interval=-1"], []),
    ],
)
def test_what_slurm_takes_and_then_runs_no_job_with(lines, found):
    assert kinds(after_defaults("", *lines)) == found


def test_a_fault_in_a_line_with_no_origin_goes_to_the_fallback():
    assert [(f.id, f.file) for f in after_defaults("Nope=1\n")] == [("unknown-key", "cluster.yaml")]


def test_a_fragment_is_not_blamed_for_what_the_rest_may_hold():
    findings = findings_of({"slurm.conf": "PartitionName=p Nodes=elsewhere QOS=q\nPreemptMode=REQUEUE\n"})
    assert kinds(findings) == ["warning conflicting-settings"]


def test_a_file_that_includes_itself_is_refused():
    """Not among the examples, since a real slurmctld recurses on it for a minute."""
    assert kinds(findings_of({"slurm.conf": "Include slurm.conf\n"})) == ["error include-loop"]


def test_patched_keys_are_allowed_on_request():
    files = {"slurm.conf": f"{BASE}SUNKNodeDashboardURL=x\nSlurmJobSkipIds=1\n"}
    assert kinds(findings_of(files)) == ["error unknown-key"] * 2
    assert not findings_of(files, patched_keys=True)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("gres.conf", "AutoDetect=nvml\nName=gpu Count=2", []),
        ("gres.conf", "Name=gpu File=/dev/nvidia[0-1] Count=3", ["error conflicting-settings"]),
        ("gres.conf", "Name=gpu Count=many Typ=a", ["error bad-value", "error unknown-key"]),
        ("gres.conf", "Name=nic\nAutoDetect=nvidai", ["warning no-effect", "warning unknown-option"]),
        ("slurmdbd.conf", "PurgeJobAfter=12month\nStorageType=accounting_storage/mysql", []),
        ("slurmdbd.conf", "PurgeJobAfter=1year\nKillWait=1", ["error bad-value", "error wrong-file"]),
        ("plugstack.conf", "# note\nrequired /a.so x=1\ninclude /b/*", []),
        ("plugstack.conf", "requried /a.so\n=======", ["warning bad-syntax", "error conflict-marker"]),
    ],
)
def test_the_files_that_slurmctld_does_not_read_are_checked_too(name, text, expected):
    assert kinds(findings_of({"slurm.conf": f"{BASE}GresTypes=gpu\n", name: text})) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("slurmdbd.conf", f"StoragePass={tail}")
            for tail in ("a hunter2", "'hunter2'", "a#hunter2", "\nhunter2")
        ),
        *(("slurmdbd.conf", f"{head}hunter2") for head in ("StoragePas=", "StoragePass: ", "StoragePass ")),
        ("slurmdbd.conf", "StoragePass=a hunter2=b"),
        ("slurmdbd.conf", "StoragePort=1StoragePass=hunter2"),
        ("slurmdbd.conf", "# == db ===StoragePass=hunter2"),
        ("slurm.conf", "StoragePass=hunter2"),
        ("slurm.conf", "JobCompLoc=http://me:hunter2@db KillWait=1"),
        ("slurm.conf", "JobCompParams=password=hunter2\nJobCompParams=x"),
    ],
)
def test_a_password_is_in_no_finding(name, text):
    findings = findings_of({name: text})
    assert findings
    assert "hunter2" not in repr(findings)


@pytest.mark.parametrize("release", RELEASES)
def test_valid_files_give_no_error_in_any_key_case_or_line_ending(release):
    for seed in range(30):
        files = with_plumbing(valid_files(random.Random(seed), release))
        clean = [(each.id, each.severity) for each in findings_of(files, release)]
        assert set(clean) <= {("no-effect", "warning")}
        text = re.sub(r"(?m)^\w+=", lambda key: f"\n\t{key[0].upper()}", files["slurm.conf"])
        found = findings_of(files | {"slurm.conf": text.replace("\n", "\r\n")}, release)
        assert [(each.id, each.severity) for each in found] == clean


def test_any_text_gives_findings_on_real_lines_and_no_crash():
    rng = random.Random(4)
    pieces = [
        *SLIPS,
        *VALUES,
        "\0",
        "\u0663",
        "\u00b2",
        "9" * 5000,
        "Include ",
        "NodeName=",
        " Nodes=",
        " Port=",
    ]
    for seed in range(1000):
        release = rng.choice(RELEASES)
        files = mutated_files(seed, release)
        name = rng.choice([*files, rng.choice(CHECKED_FILES)])
        text = files.get(name, "Name=gpu File=/a Count=1\n")
        at = rng.randrange(len(text) + 1)
        files[name] = text[:at] + "".join(rng.choices(pieces, k=rng.randint(1, 4))) + text[at:]
        for finding in findings_of(files, release):
            assert 1 <= finding.line <= files[finding.file].count("\n") + 1
            assert finding.fix
            assert len(finding.message + finding.text) < 700
