import subprocess

import pytest

from reconciler.findings import Trouble
from reconciler.preflight import session
from reconciler.preflight.image import inspect
from reconciler.preflight.local import preflight_rendered
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm.scontrol import parse_config, parse_records
from tests.support.scratch_slurm import FALLBACK, files_of, idle_container, verdict_on
from tests.support.waiting import eventually

BASE = """ClusterName=Demo
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/slurm
CredType=cred/slurm
StateSaveLocation=/tmp/state
SlurmctldPidFile=/tmp/pid
SlurmctldParameters=enable_configless
MaxNodeCount=16
MessageTimeout=100
GresTypes=gpu
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
TaskPluginParam=OOMKillStep
JobAcctGatherType=jobacct_gather/cgroup
PrologFlags=Contain
NodeSet=cpu Feature=cpu
PartitionName=all Nodes=ALL Default=YES
"""
ACCOUNTING = [
    "AccountingStorageType=accounting_storage/slurmdbd",
    "AccountingStorageEnforce=qos,limits",
    "AccountingStorageTRES=gres/gpu",
]
LUA = "function slurm_job_submit() return 0 end\nfunction slurm_job_modify() return 0 end\n"
LEFTOVERS = (
    "ls -d /tmp/slurmcd-* 2>/dev/null; cat /proc/[0-9]*/comm 2>/dev/null | grep -E 'slurm|munge|timeout'"
)


@pytest.fixture(scope="module", params=["26.05", "24.11"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def image(lab, release):
    return lab.image(release)


@pytest.fixture(scope="module")
def shells(image):
    with idle_container(image) as controller, idle_container(image) as worker:
        yield controller, worker


def places(findings):
    return [(finding.id, f"{finding.file}:{finding.line}") for finding in findings]


def test_a_config_that_needs_root_cgroups_gpus_keys_and_a_database_passes_without_them(shells):
    lines = [
        *ACCOUNTING,
        "AuthAltTypes=auth/jwt",
        "AuthAltParameters=jwt_key=/etc/jwt/jwt.key",
        "PriorityFlags=NO_FAIR_TREE",
        "PriorityWeightTRES=gres/gpu=100",
        "PartitionName=gpu Nodes=cpu QOS=hi AllowQos=hi TRESBillingWeights=CPU=1,GRES/gpu=2",
        "SlurmctldDebug=quiet",
        "JobContainerType=job_container/none",
        "JobSubmitPlugins=lua",
    ]
    others = {
        "cgroup.conf": "CgroupPlugin=cgroup/v2\nConstrainRAMSpace=yes\n",
        "gres.conf": "AutoDetect=nvml\nName=gpu Type=h100 File=/dev/nvidia[0-7] Cores=0-63\n",
        "job_submit.lua": LUA,
    }
    node = 'CPUs=128 RealMemory=2000000 MemSpecLimit=4000 Gres=gpu:h100:8 State=drain Reason="new node"'
    verdict = verdict_on(files_of(BASE, lines, others), *shells, node_conf=node)
    assert verdict.findings == []
    assert verdict.shown["ProctrackType"] == "proctrack/cgroup"
    assert set(verdict.partitions) == {"all", "gpu"}
    # A controller with a database shows other values for these.
    assert not {"AccountingStoragePort", "AccountingStorageTRES", "AccountingStorageUser"} & set(
        verdict.shown
    )


@pytest.mark.parametrize(
    ("lines", "others", "id", "place", "words"),
    [
        (["MaxJobCount=20000 MinJobAge=3"], {}, "slurm-refused", "extra.conf:2", "Parse error"),
        (["SlurmctldPort=abc"], {}, "slurm-refused", "extra.conf:2", "Invalid SlurmctldPort"),
        (["SchedulerType=sched/nope"], {}, "slurm-refused", "extra.conf:2", "sched/nope"),
        (["PartitionName=p Nodes=zz9"], {}, "slurm-refused", "extra.conf:2", "Invalid node names"),
        (["TopologyPlugin=topology/tree"], {}, "slurm-refused", "extra.conf:2", "topology.conf"),
        (["Include nope.conf"], {}, "missing-include", "extra.conf:2", "nope.conf"),
        (["TaskPlugin=task/cgroup,task/nope"], {}, "missing-plugin", "extra.conf:2", "task/nope"),
        (["MpiDefault=nope"], {}, "missing-plugin", "extra.conf:2", "plugin nope"),
        (["Prolog=/nope"], {}, "missing-script", "extra.conf:2", "/nope"),
        (["PriorityWeightTRES=gres/x=1", *ACCOUNTING], {}, "slurm-refused", "extra.conf:2", "TRES"),
        (
            ["JobSubmitPlugins=lua"],
            {"job_submit.lua": "\n= 1\n"},
            "slurm-refused",
            "job_submit.lua:2",
            "near",
        ),
        ([], {"gres.conf": "\nName=gpu File=/dev/x[0-3] Count=2\n"}, "slurm-refused", "gres.conf:2", "count"),
        ([], {"cgroup.conf": "\nConstrainRam=yes\n"}, "slurm-refused", "cgroup.conf:2", "ConstrainRam"),
        ([], {"plugstack.conf": "\nrequired /nope.so\n"}, "slurm-refused", "plugstack.conf:2", "/nope.so"),
    ],
)
def test_a_fault_is_reported_once_at_its_line(shells, lines, others, id, place, words):
    findings = verdict_on(files_of(BASE, ["KillWait=3", *lines, "WaitTime=1"], others), *shells).findings
    assert set(places(findings)) == {(id, place)}
    assert words in findings[0].message
    assert "slurmcd-preflight-" not in findings[0].message


def test_bad_node_settings_are_reported_at_the_node_set(shells):
    findings = verdict_on(files_of(BASE), *shells, node_conf="CPUs=many").findings
    assert places(findings) == [("slurm-refused", "values.yaml:7")]


def test_a_crash_after_the_start_is_bisected_to_its_line(shells, release):
    lines = ["KillWait=3", "WaitTime=1", "PriorityFlags=NO_FAIR_TREE", "MinJobAge=9", "TreeWidth=8"]
    expected = [("slurm-refused", "extra.conf:3")] if release == "24.11" else []
    assert places(verdict_on(files_of(BASE, lines), *shells).findings) == expected


def test_what_lies_on_a_volume_is_not_held_against_the_commit(shells):
    lines = ["Prolog=/data/a", "PrologSlurmctld=/data/b", "JobSubmitPlugins=lua"]
    files = files_of(BASE, lines, {"job_submit.lua": LUA + "dofile('/data/c.lua')\n"})
    findings = verdict_on(files, *shells, unseen=["/data"]).findings
    assert [(finding.id, finding.severity) for finding in findings] == [("preflight-incomplete", "warning")]
    glued = files_of(BASE, ["MinJobAge=3 Prolog=/data/a"])
    assert places(verdict_on(glued, *shells, unseen=["/data"]).findings) == [
        ("slurm-refused", "extra.conf:1")
    ]


def test_no_program_of_the_users_is_run_and_no_node_is_looked_up(shells):
    keys = ["SlurmctldPrimaryOnProg", "SuspendProgram", "ResumeProgram", "HealthCheckProgram"]
    lines = [*(f"{key}=/etc/slurm/mark" for key in keys), "HealthCheckInterval=1", "NodeName=far.invalid"]
    files = files_of(BASE, lines, {"mark": "#!/bin/sh\n: >/tmp/mark\n"})
    assert verdict_on(files, *shells).findings == []
    assert [shell.run("test -e /tmp/mark").code for shell in shells] == [1, 1]
    image = inspect(shells[0], "slurmctld")
    assert "far.invalid" not in session.boot_controller(files, shells[0], image, []).log


def test_nothing_is_left_after_a_hang_or_a_killed_run(shells, monkeypatch):
    controller = shells[0]
    controller.run("mkdir /tmp/slurmcd-preflight-dead && sh -c 'echo $$' >/tmp/slurmcd-preflight-dead/owner")
    monkeypatch.setattr(session, "PATIENCE_SECONDS", 1)
    files = files_of(BASE, ["JobSubmitPlugins=lua"], {"job_submit.lua": "io.popen('sleep 99'):read()"})
    assert session.boot_controller(files, controller, inspect(controller, "slurmctld"), []).outcome == "hung"
    eventually(lambda: all(shell.run(LEFTOVERS).out == "" for shell in shells))


def test_a_live_controller_shows_what_the_scratch_one_did(image, shells):
    lines = [
        "MaxJobCount=20k",
        "DebugFlags=gres,backfill",
        "Prolog=/etc/slurm/a",
        "PartitionName=p MaxTime=90",
    ]
    files = files_of(BASE, lines, {"a": "#!/bin/sh\n", "cgroup.conf": "CgroupPlugin=cgroup/v2\n"})
    verdict = verdict_on(files, *shells)
    with idle_container(image, user="0", cap_drop=[]) as live:
        for name, file in files.items():
            live.run(f"mkdir -p /etc/slurm; cat >/etc/slurm/{name} <<'END'\n{file.text}END")
        live.run("umask 077; head -c 1024 /dev/urandom >/etc/slurm/slurm.key; slurmctld")
        eventually(lambda: live.run("scontrol ping").code == 0)
        config = parse_config(live.run("scontrol show config").out)
        partitions = {
            p["PartitionName"]: p for p in parse_records(live.run("scontrol -o show partition").out)
        }
    assert verdict.shown == {key: config.get(key) for key in verdict.shown}
    assert len(config) - len(verdict.shown) < 20
    assert (verdict.shown["MaxJobCount"], verdict.shown["Prolog[0]"]) == ("20480", "/etc/slurm/a")
    assert verdict.partitions["p"]["MaxTime"] == "01:30:00"
    assert all(shown.items() <= partitions[name].items() for name, shown in verdict.partitions.items())


@pytest.mark.parametrize("removed", ["auth_none", "auth_none auth_munge"])
def test_an_image_without_auth_none_gets_a_throwaway_key(image, removed):
    prepare = f"for name in {removed}; do rm /usr/lib/*/slurm*/$name.so; done"
    with idle_container(image, prepare=prepare) as shell:
        assert verdict_on(files_of(BASE), shell).shown["ClusterName"] == "demo"
        worker = session.boot_worker(files_of(BASE), shell, inspect(shell, "slurmd"), [])
        assert worker.outcome == "up"
        eventually(lambda: shell.run(LEFTOVERS).out == "")


def test_an_image_that_cannot_boot_anything_is_not_the_users_fault(image):
    prepare = "rm /usr/lib/*/slurm*/hash_k12.so"
    with idle_container(image, prepare=prepare) as shell, pytest.raises(Trouble, match="minimal"):
        verdict_on(files_of(BASE), shell)


def test_on_a_laptop_docker_boots_the_images_and_keeps_no_container(image, monkeypatch):
    started = []
    run = subprocess.run

    def remember(command, **options):
        done = run(command, **options)
        if command[:2] == ["docker", "run"]:
            started.append(done.stdout.decode().strip())
        return done

    monkeypatch.setattr(subprocess, "run", remember)
    rendered = Rendered(
        objects=[],
        files=files_of(BASE, [], {"plugstack.conf": "required /nope.so\n"}),
        controller_image=image,
        workers=[WorkerSet(name="cpu", image=image, conf="Feature=cpu")],
    )
    assert places(preflight_rendered(rendered, FALLBACK)) == [("slurm-refused", "plugstack.conf:1")]
    [container] = started
    assert run(["docker", "inspect", container], capture_output=True).returncode != 0
