"""The replay kills and preempts jobs in its own world. None of that may reach the real one.

The live Slurm here takes orders from anyone, and the scratch container can reach it, so only the replay's own
care protects it. In a cluster there are also keys and a network policy.
"""

import base64
import gzip
import threading
import time

import pytest

from reconciler.cluster.controller import Controller
from reconciler.judge import state_copy
from reconciler.judge.edits import Setup
from reconciler.judge.replay import replay
from reconciler.judge.sandbox import Bench, Container
from reconciler.preflight.image import SEARCH_PATH, inspect
from tests.support.scratch_slurm import FALLBACK, files_of, idle_container

LIVE = """ClusterName=live
SlurmctldHost={host}({address})
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/tmp/state
SlurmdSpoolDir=/tmp/spool
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
ProctrackType=proctrack/linuxproc
MaxNodeCount=9
PartitionName=low Nodes=ALL Default=YES
"""
PROGRAMS = "PrologSlurmctld EpilogSlurmctld MailProg ResvProlog ResvEpilog JobCompLoc SlurmctldPrimaryOnProg"
OUTWARD = [
    *(f"{key}=/tmp/tripwire" for key in PROGRAMS.split()),
    "JobCompType=jobcomp/script",
    "AccountingStorageType=accounting_storage/slurmdbd",
    "AccountingStorageHost={address}",
    "AccountingStoragePort=7000",
]
PREEMPTION = ["PreemptType=preempt/partition_prio", "PreemptMode=CANCEL"]
TRIPWIRE = "printf '#!/bin/sh\\ntouch /tmp/tripped\\n' >/tmp/tripwire; chmod +x /tmp/tripwire"
DATABASE = """perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalPort => 7000, Listen => 5);
    system "touch /tmp/tripped" while $s->accept' >/dev/null 2>&1 &"""
JOBS = """cd /tmp
printf '#!/bin/sh\\nexec sleep 900 # in-the-script\\n' |
    TOKEN=in-the-environment sbatch --exclusive --mail-type=ALL
until [ "$(pgrep -x sleep | wc -l)" = 2 ]; do sleep 0.1; done
strigger --set --jobid=1 --fini --program=/tmp/tripwire
scontrol create reservation Reservation=r Start=now Duration=9 Users=root Licenses=lic Flags=LICENSE_ONLY
sbatch -p high --export=ALL,KEY=in-an-option --wrap 'true in-the-wrap'"""


class OneAtATime:
    def __init__(self, shell):
        self.shell, self.lock = shell, threading.Lock()

    def run(self, script, timeout=30):
        with self.lock:
            return self.shell.run(f"{SEARCH_PATH}\n{script}", timeout)


@pytest.fixture
def world(lab):
    as_root = {"user": "0", "prepare": TRIPWIRE, "cap_drop": []}
    with idle_container(lab.image(), **as_root) as real, idle_container(lab.image(), **as_root) as other:
        live, scratch = Controller(OneAtATime(real)), OneAtATime(other)
        host, address = live.ask("uname -n; hostname -I").split()[:2]
        base = LIVE.format(host=host, address=address) + "Licenses=lic"
        live.ask(f"""mkdir -p /etc/slurm; echo '{base}\nPartitionName=high Nodes=ALL' >/etc/slurm/slurm.conf
            echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf
            {DATABASE}
            slurmctld && slurmd -Z && until sinfo -h | grep -q idle; do sleep 0.1; done\n{JOBS}""")
        outward = [each.format(address=address) for each in OUTWARD]
        today = Setup(files_of(base, ["PartitionName=high Nodes=ALL", *outward]))
        commit = Setup(files_of(base, ["PartitionName=high Nodes=ALL PriorityTier=9", *outward, *PREEMPTION]))
        here = Container(scratch, inspect(scratch, "slurmctld"))

        def run():
            harms, _ = replay(Bench(here, [(here, [])]), live, today, commit, fallback=FALLBACK)
            # For whatever was sent to arrive.
            time.sleep(2)
            return [(each.kind, each.jobs[0].id) for each in harms]

        yield live, scratch, run


def has_its_job(live):
    return live.ask("pgrep -x sleep | wc -l").strip() == "2"


def test_no_real_node_database_mailbox_or_script_is_touched(world):
    live, scratch, run = world
    assert run() == [("preempted", "1")]
    assert has_its_job(live)
    assert [each.run("test -e /tmp/tripped").code for each in (live.shell, scratch)] == [1, 1]


def test_with_the_addresses_left_in_the_real_job_would_be_killed(world, monkeypatch):
    live, _, run = world
    monkeypatch.setattr(state_copy, "scrubbed", lambda data, names: data)
    run()
    assert not has_its_job(live)


def test_no_script_and_no_environment_is_copied(world):
    live, _, run = world
    run()
    secrets = {"in-the-script", "in-the-environment", "in-an-option", "in-the-wrap"}
    assert {*live.ask("grep -raoh 'in-\\(the\\|an\\)-[a-z]*' /tmp/state").split()} == secrets
    copy = state_copy.copy_state(live.shell, "/tmp/state")
    whole = b"".join(gzip.decompress(base64.b64decode(each)) for each in copy.files.values())
    assert (b"wrap" in whole, [each for each in secrets if each.encode() in whole]) == (True, [])
