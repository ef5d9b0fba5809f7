"""Real slurmctld and slurmd start on what is rendered, and read the values back as they were meant."""

import shlex

import pytest

from tests.support.rendering import render
from tests.support.scratch_slurm import root_shell
from tests.support.waiting import eventually

VALUES = r"""
accounting: {enabled: false}
slurmConfig:
  AuthAltTypes: ""
  MailDomain: 'a#b\c d\'
  cgroupConfig: {CgroupPlugin: disabled}
partitions:
  fast: {feature: ssd, config: {MaxTime: 12:00:00}}
compute:
  reservedMemory: 128Mi
  nodes:
    small:
      enabled: true
      staticFeatures: [ssd]
      resources: {limits: {cpu: 1, memory: 512Mi}}
      config: {weight: 5}
    held: {enabled: true, skuCpu: 3, realMemory: 300, initialState: drain, initialStateReason: "new, a=b #1"}
    gpu: {enabled: true, replicas: 0, gresGpu: "h100:8", skuCpu: 1, realMemory: 1000}
"""
EXTRA = "SlurmctldParameters=idle_on_node_suspend\nMaxJobCount=20000 \\"
OWNED = {
    "SlurmctldHost": "localhost(127.0.0.1)",
    "SlurmUser": "root",
    "SlurmdSpoolDir": "/tmp/spool-%n",
    "SlurmdPidFile": "/tmp/%n.pid",
    "SlurmdLogFile": "/tmp/%n.log",
}


def start(slurm, release):
    result = render(VALUES, settings=f'slurm: "{release}"', extra=EXTRA, owned=OWNED)
    assert result.findings == []
    slurm("mkdir -p /etc/slurm /var/spool/slurmctld/save")
    for name, file in result.files.items():
        slurm(f"printf %s {shlex.quote(file.text)} >/etc/slurm/{name}")
    slurm("umask 077; head -c 1024 /dev/urandom >/etc/slurm/slurm.key; slurmctld >/dev/null 2>&1")
    for port, name in enumerate(["small", "held"], 17001):
        conf = shlex.quote(f"{result.sets[name].conf} Port={port} NodeAddr=127.0.0.1")
        slurm(f"slurmd -Z -N {name}-0 --conf-server 127.0.0.1 --conf {conf} >/dev/null 2>&1")
    eventually(lambda: slurm("sinfo -h -N -p all -o %t || true").split() == ["drain", "idle"])


@pytest.fixture(scope="module", params=["26.05", "24.11"])
def slurm(request, lab):
    with root_shell(lab.image(request.param)) as run:
        start(run, request.param)
        yield run


def test_nodes_register_with_their_sets_size_features_and_state(slurm):
    assert slurm("sinfo -h -N -p all -o '%N|%c|%m|%f|%w|%E'").splitlines() == [
        "held-0|3|300|held|1|new, a=b #1",
        "small-0|1|384|small,ssd|5|none",
    ]


def test_slurm_reads_the_users_text_whole(slurm):
    lines = [line.partition("=") for line in slurm("scontrol show config").splitlines()]
    shown = {key.strip(): value.strip() for key, _, value in lines}
    assert shown["MailDomain"] == "a#b\\c d\\"
    assert shown["MaxJobCount"] == "20000"
    assert shown["SlurmctldParameters"] == "enable_configless,idle_on_node_suspend"


@pytest.mark.parametrize("partition", ["", "-p small", "-p fast"])
def test_a_job_that_asks_for_nothing_runs_on_a_cpu_node_beside_a_gpu_set(slurm, partition):
    assert slurm(f"srun --quiet {partition} printenv SLURMD_NODENAME").split()[-1] == "small-0"
