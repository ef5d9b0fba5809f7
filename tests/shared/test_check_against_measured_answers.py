"""`check` against what real Slurm answered, and against configurations from public repositories."""

import json

import pytest

from reconciler.checks.plain import check_plain
from reconciler.findings import errors_in
from reconciler.slurm.keys import keys_of
from tests.support.conf_examples import findings_of

VERSIONS = {"26.05": "26.05.5", "24.11": "24.11.5"}
# Only the image knows which files, groups and site-written plugins it has.
LEFT_TO_PREFLIGHT = {
    *("bad_jobsubmit_plugin", "bad_mpi_default", "prolog_missing_file", "prologslurmctld_missing"),
    "partition_unknown_group",
}
# Slurm accepts these and does as they say. Whatever else it accepts, it gets wrong.
HARMLESS = {
    *(
        "baseline",
        "trailing_comment",
        "trailing_comment_no_space",
        "duplicate_prolog",
        "key_lower",
        "key_upper",
    ),
    *("crlf", "crlf_continuation", "leading_tab", "spaces_round_equals", "tabs_round_equals", "continuation"),
    *("comment_ending_backslash", "double_quoted_int", "double_quoted_space", "hash_escaped", "empty_quoted"),
    *("bool_true", "topology_flat", "topology_none", "topology_default", "include_ok", "include_relative"),
    *("crusoe_example", "topology_three_with_partitions", "topology_yaml_only", "topology_second_is_default"),
    *("topology_yaml_only_plugin_tree", "glued_after_partition_shared_key"),
}


def files_of(case):
    count = 4 if "files" in case else 2
    base = [
        *("ClusterName=lab", "SlurmctldHost=ctl(127.0.0.1)", "ProctrackType=proctrack/linuxproc"),
        f"NodeName=n[1-{count}] NodeAddr=127.0.0.1 RealMemory=8000",
        "PartitionName=all Nodes=ALL Default=YES",
    ]
    lines = case["lines"] + base if case["position"] == "first" else base + case["lines"]
    return {"slurm.conf": "\n".join(lines) + "\n", "inc.conf": "KillWait=1\n", **case.get("files", {})}


@pytest.mark.parametrize("release", VERSIONS)
def test_each_measured_input_gets_the_severity_that_it_earned(shared, release):
    cases = json.loads((shared / "cases/slurm-lines.json").read_text())
    assert {case["name"] for case in cases} >= HARMLESS | LEFT_TO_PREFLIGHT
    wrong = {}
    for case in cases:
        name, answer = case["name"], case["result_by_version"].get(VERSIONS[release])
        if answer is None:
            continue
        findings = findings_of(files_of(case), release)
        if name in LEFT_TO_PREFLIGHT:
            right = not errors_in(findings)
        elif not answer["accepted"]:
            right = errors_in(findings)
        elif name in HARMLESS:
            right = not findings or (release == "24.11" and "files" in case and not errors_in(findings))
        else:
            right = findings
        if not right:
            wrong[name] = findings
    assert not wrong


@pytest.mark.parametrize("release", VERSIONS)
def test_the_key_table_has_the_keys_that_slurm_has_and_takes_their_samples(shared, release):
    table = json.loads((shared / "reference/slurm-keys.json").read_text())
    facts = {key: entry[VERSIONS[release]] for key, entry in table.items()}
    present = {key: fact for key, fact in facts.items() if fact and fact.get("type")}
    assert {key.lower() for key in present} == set(keys_of(release))
    booted = [f"{key}={fact['sample']}" for key, fact in present.items() if fact.get("sample_booted")]
    assert len(booted) > 200
    assert not [
        error
        for line in booted
        for error in errors_in(findings_of({"slurm.conf": line}, release))
        if "missing" not in error.id
    ]


def test_public_configurations_give_only_the_errors_that_slurm_gives(shared):
    """Each of these stops a real slurmctld 26.05: most of the files were written for older releases."""
    paths = [
        path
        for kind in ("slurmconf", "topology")
        for path in (shared / "corpus" / kind).rglob("*.*")
        if path.is_file()
    ]
    assert len(paths) > 25
    refused = {error.text.split()[0] for path in paths for error in errors_in(check_plain(path, "26.05"))}
    assert refused == {
        *("SelectType=select/cons_res", "FastSchedule=0", "FastSchedule=2", "TaskPluginParam=Sched"),
        *(
            "AccountingStorageType=accounting_storage/filetxt",
            "AccountingStorageLoc=/var/log/slurm/slurm_jobacct.log",
        ),
        *("TaskAffinity=no", "CgroupReleaseAgentDir=/etc/slurm/cgroup", "ConstrainKmemSpace=no"),
        *("PartitionName=main", "NodeName=localhost"),
    }
