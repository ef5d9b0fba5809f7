from pathlib import Path

import pytest

from reconciler.findings import Refusal, Trouble, errors_in
from reconciler.slurm import conf
from tests.support.files import write_files
from tests.support.importing import run_import

SLURM_CONF = """ClusterName=old
SlurmctldHost=head
killwait=45
GresTypes=gpu
MaxJobCount=1000000
Prolog=/etc/slurm/prolog.d/*
Include /etc/slurm/nodes.conf
PartitionName=DEFAULT MaxTime=12:00:00
PartitionName=batch Nodes=cpu[01-04],gpu[1-2] Default=YES
PartitionName=debug Nodes=cpu[01-02]
NodeSet=quick Feature=fast
PartitionName=auto Nodes=quick
"""
ETC = {
    "slurm.conf": SLURM_CONF,
    "nodes.conf": "NodeName=cpu[01-04] Procs=8\nNodeName=gpu[1-2] Gres=gpu:a100:4 Feature=fast\n",
    "cgroup.conf": "ConstrainSwapSpace=yes\n",
    "prolog.d/10-x.sh": "#!/bin/sh\n",
    "slurm.key": "hunter2",
}


@pytest.fixture
def imported(tmp_path):
    def run(files, *given, name="new"):
        write_files(tmp_path / "etc", files)
        return run_import(tmp_path, *(tmp_path / "etc" / each for each in given or ["slurm.conf"]), name=name)

    return run


def test_nodes_become_sets_that_keep_each_partition_its_own_nodes(imported):
    result = imported(ETC)
    assert errors_in(result.candidate.findings) == []
    rendered = result.candidate.rendered
    assert {each.name: each.conf for each in rendered.workers} == {
        "cpu": "Features=cpu CPUs=8",
        "cpu-2": "Features=cpu-2 CPUs=8",
        "gpu": "Features=gpu,fast Gres=gpu:a100:4 CPUs=1",
    }
    partitions = conf.effective(rendered.files).partitions
    assert {name: line.option("Nodes") for name, line in partitions.items()} == {
        "batch": "cpu,cpu-2,gpu",
        "debug": "cpu",
        "auto": "quick",
    }
    assert partitions["debug"].option("MaxTime") == "12:00:00"


def test_settings_keep_their_values_and_sunks_defaults_stay_out(imported):
    result = imported(ETC)
    files = result.candidate.rendered.files
    view = conf.effective(files)
    assert [view.value(key) for key in ("KillWait", "MaxJobCount", "ClusterName")] == ["45", "1000000", "old"]
    assert [view.value(key) for key in ("DefMemPerCPU", "PrologFlags", "TaskPlugin")] == ["", "", ""]
    assert conf.effective(files, "cgroup.conf").value("ConstrainRAMSpace") == ""
    assert files["prolog.d/10-x.sh"].text == "#!/bin/sh\n"
    assert "left out, since pods have their own: SlurmctldHost." in result.said
    assert " MaxNodeCount=3072 " in result.said


def test_a_file_saved_on_windows_gives_the_same_spec(imported):
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in ETC.items()}
    assert imported(saved, name="one").written == imported(ETC, name="two").written


def test_passwords_reach_neither_the_spec_nor_the_terminal(imported):
    more = "JobCompType=jobcomp/mysql\nJobCompPass=hunter2\nJobCompLoc=https://me:hunter2@db/x\nhunter2\n"
    influx = "ProfileInfluxDBUser=me\nProfileInfluxDBPass=hunter2\n#ProfileInfluxDBPass=hunter2\n"
    files = {
        "slurm.conf": SLURM_CONF + more,
        "acct_gather.conf": influx,
        "slurmdbd.conf": "StoragePass=hunter2",
    }
    result = imported(ETC | files)
    assert "hunter2" not in f"{result.said}{result.written}"
    assert result.said.count("[password-left-out]") == 3
    assert result.written["files/acct_gather.conf"].strip() == "ProfileInfluxDBUser=me"


def test_an_include_that_is_elsewhere_or_endless_is_listed(imported, tmp_path):
    (tmp_path / "outside.conf").write_text("KillWait=7\n")
    result = imported({"slurm.conf": f"ClusterName=a\nInclude {tmp_path}/outside.conf\nInclude slurm.conf\n"})
    assert "outside.conf is not in this folder" in result.said
    assert "includes itself" in result.said
    assert conf.effective(result.candidate.rendered.files).get("KillWait") is None


def test_values_keep_their_order_and_comments_and_lose_their_passwords(imported):
    base = """# Why.
slurmConfig: {KillWait: 1}
directoryService:
  directories:
    - user: {bindDn: hunter2, password: hunter2}  # password: hunter2
login:
  env: [{name: DB_PASSWORD, value: swordfish}]
"""
    result = imported({"b.yaml": base, "a.yaml": "slurmConfig: {KillWait: 2}"}, "b.yaml", "a.yaml")
    assert conf.effective(result.candidate.rendered.files).value("KillWait") == "2"
    assert result.written["1-b.yaml"] == base.replace("password: hunter2}", 'password: ""}').replace(
        "# password: hunter2", "# password:"
    ).replace("swordfish", '""')


def test_nothing_is_overwritten(imported):
    before = imported(ETC)
    (before.folder / "values.yaml").write_text("mine")
    with pytest.raises(Trouble, match="exists already"):
        imported(ETC)
    assert before.written["values.yaml"] == "mine"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello\n",
        "NodeName=a\u00a0CPUs=2\n",
        "ClusterName=a\nNodeName=n[2-1]\n",
        "Cluster\0Name=a",
        "NodeName= CPUs=2\n",
    ],
)
def test_a_file_that_is_no_slurm_conf_is_refused_and_nothing_is_written(imported, tmp_path, text):
    with pytest.raises(Refusal) as caught:
        imported({"slurm.conf": text})
    assert caught.value.findings[0].file == str(tmp_path / "etc" / "slurm.conf")
    assert not (tmp_path / "clusters").exists()


def test_a_full_disk_leaves_no_half_of_a_spec(imported, tmp_path, monkeypatch):
    write = Path.write_text

    def until_full(path, *arguments, **options):
        if path.name == "values.yaml":
            raise OSError(28, "No space left on device")
        return write(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_text", until_full)
    with pytest.raises(Trouble, match="No space left"):
        imported(ETC)
    assert list((tmp_path / "clusters").iterdir()) == []
