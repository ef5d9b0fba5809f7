import pytest

from reconciler.findings import Origin
from reconciler.slurm.errors import explain
from reconciler.slurm.files import SlurmFile

FALLBACK = Origin("cluster.yaml")


def files_with(*lines, **others):
    ours = [("ClusterName=lab", None), ("PartitionName=all Nodes=ALL", None)]
    users = [(line, Origin("extra.conf", number)) for number, line in enumerate(lines, 1)]
    named = {name.replace("_", "."): text for name, text in others.items()}
    return {
        "slurm.conf": SlurmFile.from_lines(ours + users),
        **{name: SlurmFile.from_user(name, text) for name, text in named.items()},
    }


@pytest.mark.parametrize(
    ("line", "log"),
    [
        ("A=1 B=2", 'error: Parse error in file /etc/slurm/slurm.conf line 4: " B=2"'),
        ("A=1 B=2", 'error: Parse error in file /var/spool/slurmd/conf-cache/slurm.conf line 4: " B=2"'),
        ("maxjobcount=lots", "error: MaxJobCount value (lots) is not a valid number"),
        ("MaxJobCnt=1", "error: _parse_next_key: Parsing error at unrecognized key: MaxJobCnt"),
        ("SchedulerType=sched/nope", "error: cannot create sched context for sched/nope\nfatal: Failed"),
        ("JobSubmitPlugins=lua,nope", "error: cannot create job_submit context for job_submit/nope"),
        ("PartitionName=all MaxTime=1", "fatal: duplicate entry for partition all"),
        ("TopologyPlugin=topology/tree", "error: cannot stat file /etc/slurm/topology.conf: No such file"),
    ],
)
def test_a_message_leads_to_the_line_by_number_key_value_or_plugin(line, log):
    finding = explain(log, files_with("KillWait=30", line, "MinJobAge=300"), FALLBACK)
    assert (finding.file, finding.line, finding.text) == ("extra.conf", 2, line)
    assert log.split("\n")[0].partition(": ")[2] in finding.message


def test_a_lua_error_leads_to_the_scripts_own_line():
    log = "error: job_submit/lua: /etc/slurm/jobcomp.lua:2: unexpected symbol near '='"
    finding = explain(log, files_with("JobSubmitPlugins=lua", jobcomp_lua="-- x\n= 1\n"), FALLBACK)
    assert (finding.file, finding.line) == ("jobcomp.lua", 2)


def test_harmless_errors_and_earlier_failures_are_not_blamed():
    log = (
        "[2026-01-01T00:00:00.000] fatal: KillWait value is wrong\n"
        "[2026-01-02T00:00:00.000] error: Configured MailProg is invalid\n"
        "[2026-01-02T00:00:00.001] fatal: Invalid node names in partition p2\n"
    )
    finding = explain(log, files_with("PartitionName=p2 Nodes=x", "MailProg=/x", "KillWait=1"), FALLBACK)
    assert finding.line == 1
    assert finding.message == "Slurm refuses the configuration: Invalid node names in partition p2"


def test_of_many_parse_errors_the_first_is_reported():
    log = "\n".join(f'error: Parse error in file /etc/slurm/slurm.conf line {n}: "x"' for n in range(3, 9))
    assert explain(log, files_with(*["x"] * 6), FALLBACK).line == 1


@pytest.mark.parametrize("log", ["", "fatal: something else", "error: Parse error in file slurm.conf line 1"])
def test_what_no_line_of_the_users_explains_goes_to_the_fallback(log):
    finding = explain(log, files_with("KillWait=30"), FALLBACK)
    assert (finding.file, finding.severity) == ("cluster.yaml", "error")


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        ("JobCompPass=correct hunter2", " hunter2"),
        ("A=1 AccountingStoragePass=hunter2", " AccountingStoragePass=hunter2"),
        ("A=1 JobCompLoc=https://me:hunter2@host/", " JobCompLoc=https://me:hunter2@host/"),
    ],
)
def test_no_password_reaches_a_finding(line, quoted):
    log = f'error: Parse error in file /etc/slurm/slurm.conf line 3: "{quoted}"'
    finding = explain(log, files_with(line), FALLBACK)
    assert finding.file == "extra.conf"
    assert "hunter2" not in str(finding)


def test_control_characters_are_spelled_out():
    log = 'error: Parse error in file /etc/slurm/slurm.conf line 3: "\x1b[200~A=1"'
    assert r"\x1b[200~A=1" in explain(log, files_with("\x1b[200~A=1"), FALLBACK).message
