from pathlib import Path

import pytest

from fixtures.stand_in_operator import crusoe
from fixtures.stand_in_operator.slurm_conf import slurm_conf
from reconciler.candidate import candidate_of, candidates_at
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.targets.managed.whole import whole_files
from tests.support.specs import load, places

OWNED = """ClusterName=x SlurmUser=x SlurmctldHost=x SlurmctldPort=1 SlurmdPort=1 StateSaveLocation=/x
SlurmdSpoolDir=/x AuthType=auth/slurm CredType=cred/slurm AuthAltTypes=auth/jwt NodeSet=x PartitionName=all
TopologyPlugin=topology/flat TopologyParam=TopoOptional""".split()  # noqa: SIM905


def managed(text, *layers, **files):
    return candidate_of(load(*layers, settings="target: managed", files={"extra.conf": text, **files}))


def whole(text, release):
    controller = {"metadata": {"name": "a", "namespace": "b"}, "spec": {"extraConf": "KillWait=1\n"}}
    live = {"slurm.conf": slurm_conf(controller, [], release), "gres.conf": "AutoDetect=nvidia\n"}
    kept = crusoe.block("KillWait=9\nProlog=/theirs\n")
    return whole_files(live, SlurmFile.from_user("extra.conf", text), kept)


def test_the_guides_worked_example_has_no_finding_and_no_object():
    [candidate] = candidates_at(Path(__file__).parents[2] / "clusters/crusoe")
    assert (candidate.findings, candidate.rendered.objects) == ([], [])
    assert len(conf.parse(candidate.rendered.files["slurm.conf"])) == 4


@pytest.mark.parametrize("line", OWNED)
def test_an_owned_key_is_an_error_in_any_letter_case(line):
    key, value = line.split("=")
    for typed in (key, key.lower(), key.upper()):
        assert ("owned-key", "extra.conf", 2) in places(managed(f"\n{typed}={value}\n").findings)


def test_a_further_partition_and_a_key_of_the_block_are_warnings():
    findings = managed("PartitionName=debug Nodes=ALL\nslurmctlddebug=info\n").findings
    assert [(each.id, each.severity, each.line) for each in findings] == [
        ("extra-partition", "warning", 1),
        ("overridden-by-operator", "warning", 2),
    ]


def test_only_the_values_that_the_user_gave_are_written():
    candidate = managed("KillWait=45\n", "slurmConfig:\n  MaxJobCount: 20000\n  SlurmUser: me\n")
    lines = conf.parse(candidate.rendered.files["slurm.conf"])
    assert [line.key for line in lines] == ["MaxJobCount", "SlurmUser", "KillWait"]
    assert places(candidate.findings) == [("owned-key", "v0.yaml", 3)]


def test_a_pasted_block_and_files_that_go_nowhere_are_reported():
    found = places(managed(crusoe.block(""), **{"files/job_submit.lua": "return 0\n"}).findings)
    assert {("marker-in-section", "extra.conf", 2), ("no-effect", "files/job_submit.lua", 1)} <= set(found)


def test_a_section_that_the_operators_config_map_could_not_hold_is_refused():
    assert places(managed(f"# {'x' * 1000}\n" * 950).findings) == [("too-large", "extra.conf", 1)]


def test_the_whole_file_has_our_section_in_place_of_the_live_one():
    files, findings = whole("MaxJobCount=5\nkillwait=3\nProlog=/ours\n", "1.0")
    view = conf.effective(files)
    assert (view.value("ClusterName"), view.value("KillWait"), sorted(files)) == (
        "b_a",
        "9",
        ["gres.conf", "slurm.conf"],
    )
    assert "KillWait=1" not in files["slurm.conf"].text
    assert str(view.get("MaxJobCount").origin) == "extra.conf:1"
    assert places(findings) == [("overridden-by-operator", "extra.conf", 2)]


def test_slurmctld_parameters_replace_the_operators_before_1_2_and_add_to_them_from_it():
    assert places(whole("SlurmctldParameters=RL_enable\n", "1.1")[1]) == [
        ("configless-dropped", "extra.conf", 1)
    ]
    files, findings = whole("SlurmctldParameters=RL_enable\n", "1.2")
    assert (
        conf.effective(files).value("SlurmctldParameters")
        == "enable_configless,reconfig_on_restart,rl_enable"
    )
    assert findings == []
