"""The example fleet of clusters/ on real Slurm, under other names, with jobs in production throughout."""

import json
import secrets
import shutil
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from conformance.driver import Cluster
from reconciler.state.status import State, seconds_at
from tests.support.clusters import UNTIL_RELEASED, node_set, release_job

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
SOAK = 8
BASE = "../../bases/cpu"
PROLOG = f"{BASE}/files/prolog.d/20-new.sh"


@pytest.fixture(scope="module", autouse=True)
def own_kubeconfig(lab, tmp_path_factory):
    """prod-west is reached through a context of its own."""
    path, config = tmp_path_factory.mktemp("kube") / "config", yaml.safe_load(lab.kubeconfig.read_text())
    config["contexts"].append({**config["contexts"][0], "name": "west"})
    path.write_text(yaml.safe_dump(config))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(path))
        yield


@pytest.fixture(scope="module")
def fleet(own_kubeconfig, tmp_path_factory):
    folder, suffix = tmp_path_factory.mktemp("fleet"), secrets.token_hex(2)
    names = {each: f"{each}-{suffix}" for each in ("staging", "prod-east", "prod-west")}
    with ExitStack() as stack:
        staging, east, west = (stack.enter_context(Cluster(folder / each, names[each])) for each in names)
        shutil.rmtree(staging.spec)
        shutil.copytree(ROOT / "bases", staging.work / "bases")
        for (example, name), cluster in zip(names.items(), (staging, east, west), strict=True):
            cluster.spec, cluster.log = staging.work / "clusters" / name, staging.log
            shutil.copytree(ROOT / "clusters" / example, cluster.spec)
            if after := yaml.safe_load((cluster.spec / "cluster.yaml").read_text()).get("after"):
                cluster.edit("cluster.yaml", {"after": [names[each] for each in after], "soak": f"{SOAK}s"})
        west.edit("cluster.yaml", {"context": "west"})
        staging.edit(f"{BASE}/values.yaml", node_set(replicas=2))
        revision = staging.push()
        staging.start_daemon()
        stack.callback(staging.stop_daemon)
        west.reaches(State.LIVE, revision)
        yield staging, east, west


@pytest.fixture
def busy(fleet):
    """Each production cluster has one long job, and one short job after another. None may be lost."""
    stop, ended = threading.Event(), {each: [] for each in fleet[1:]}
    long = {each: each.start_job(command=UNTIL_RELEASED) for each in ended}

    def keep_submitting(cluster):
        while not stop.wait(0.5):
            try:
                ended[cluster].append(cluster.await_end(cluster.submit(command="srun true")))
            except Exception as why:
                ended[cluster].append(str(why))

    threads = [threading.Thread(target=keep_submitting, args=[each]) for each in ended]
    for thread in threads:
        thread.start()
    yield
    stop.set()
    for thread in threads:
        thread.join()
    for cluster, job in long.items():
        assert cluster.jobs()[job] == "RUNNING"
        release_job(cluster, job)
        assert {*ended[cluster]} == {"COMPLETED"}


def with_line(staging, line):
    return {f"{BASE}/extra.conf": f"{(staging.spec / BASE / 'extra.conf').read_text()}{line}\n"}


def live_entry(cluster, revision):
    history = json.loads(cluster.slurmcd("history", cluster.name, "--format=json").stdout)["history"]
    return next(
        each for each in history[::-1] if (each["state"], each["desiredRevision"]) == ("Live", revision)
    )


def waiting(cluster, revision, words):
    def look():
        status = cluster.status()
        is_there = (status.state, status.desired_revision) == (State.WAITING, revision)
        return status if is_there and words in status.message else None

    return cluster.eventually(look, f"{cluster.name} to wait for {words}")


def test_a_good_commit_flows_through_in_order_across_a_restart_of_the_daemon(fleet, busy):
    staging, _, west = fleet
    assert [each.config()["MaxJobCount"] for each in fleet] == ["20000", "50000", "20000"]
    smoke_jobs = staging.sh("squeue -h -t all -n slurmcd-smoke -o %i").split()
    revision = staging.push(with_line(staging, "MinJobAge=900") | {PROLOG: "#!/bin/sh\ntrue\n"})
    waiting(west, revision, staging.name)
    staging.stop_daemon()
    staging.start_daemon()

    assert west.slurmcd("status", west.name, "--wait", revision).returncode == 0, west.diagnostics()
    assert [each.config()["MinJobAge"] for each in fleet] == ["900 sec"] * 3
    first, second, third = (seconds_at(live_entry(each, revision)["since"]) for each in fleet)
    assert min(second - first, third - second) >= SOAK - 1
    assert staging.sh("squeue -h -t completed -n slurmcd-smoke -o %i").split() != smoke_jobs


def test_a_failing_prolog_stops_at_staging_and_so_does_the_next_commit_but_not_a_fix_for_production(
    fleet, busy
):
    staging, east, west = fleet
    good = east.status().live_revision
    for files in ({PROLOG: "#!/bin/sh\nexit 1\n"}, with_line(staging, "OverTimeLimit=5")):
        revision = staging.push(files)
        staging.reaches(State.ROLLED_BACK, revision)
        for cluster in (east, west):
            assert waiting(cluster, revision, "has rolled back").live_revision == good
    waited = east.slurmcd("status", east.name, "--wait", revision)
    assert (waited.returncode, "20-new.sh" in waited.stdout) == (1, True)

    east.write({"extra.conf": "MaxJobCount=60000\n-PartitionName=debug\n"})
    assert east.slurmcd("status", east.name, "--wait", staging.push()).returncode == 0
    assert [east.config()[key] for key in ("MaxJobCount", "OverTimeLimit")] == ["60000", "0 min"]

    west.kubectl("delete", "service", f"{west.name}-controller")
    west.eventually(lambda: "controller" in west.kubectl("get", "services"), "the repair")
    assert west.status().state is State.WAITING
    for cluster in (east, west):
        assert "exit 1" not in cluster.sh("cat /etc/slurm/prolog.d/20-new.sh")

    mended = staging.push({PROLOG: "#!/bin/sh\n: mended\n"})
    west.reaches(State.LIVE, mended)
    assert [each.config()["OverTimeLimit"] for each in fleet] == ["5 min"] * 3


def test_a_failing_smoke_job_blocks_until_someone_approves_and_a_revert_does_not_wait(fleet):
    staging, east, _ = fleet
    script = (staging.spec / "smoke.sh").read_text()
    before = with_line(staging, "")
    revision = staging.push(
        with_line(staging, "UnkillableStepTimeout=77") | {"smoke.sh": "#!/bin/sh\nexit 3\n"}
    )
    assert waiting(east, revision, "exit code 3").gate.is_blocked
    staging.eventually(
        lambda: "[smoke-failed]" in staging.slurmcd("status", staging.name).stdout, "the warning"
    )

    assert east.slurmcd("approve", east.name, "--revision", revision[:7]).returncode == 0
    assert east.settled(revision).state is State.LIVE
    assert live_entry(east, revision)["approvedBy"] == "kubernetes-admin"
    assert [each.config()["UnkillableStepTimeout"] == "77 sec" for each in fleet] == [True, True, False]

    staging.slurmcd("suspend", staging.name)
    reverted = staging.push(before | {"smoke.sh": script})
    east.reaches(State.LIVE, reverted)
    assert east.config()["UnkillableStepTimeout"] != "77 sec"
    staging.slurmcd("resume", staging.name)
    staging.reaches(State.LIVE, reverted)


def test_run_once_stays_for_the_soaks_and_ends_at_a_failure(fleet):
    staging = fleet[0]
    staging.stop_daemon()
    before = with_line(staging, "MessageTimeout=21")
    for files, code in ((before, 0), (with_line(staging, "oops"), 1)):
        staging.push(files)
        staging.start_daemon("--once")
        assert staging.daemon.wait(300) == code, staging.diagnostics()
    assert [each.status().state for each in fleet] == [State.REJECTED] * 3
    staging.start_daemon()
    fleet[2].reaches(State.LIVE, staging.push(before))


def test_a_roll_waits_for_its_window_and_starts_no_drain_once_that_has_closed(fleet):
    staging, _, west = fleet

    def push_window(hours):
        opens, closes = (f"{datetime.now(UTC) + timedelta(hours=hours + each):%H:%M}" for each in (-1, 1))
        west.edit("cluster.yaml", {"windows": [{"from": opens, "to": closes}]})
        return staging.push()

    def replaced():
        return sorted(name for name, now in west.incarnations().items() if now != pods.get(name))

    pods = west.incarnations()
    jobs = [west.start_job(f"--nodelist={west.name}-cpu-{each}", UNTIL_RELEASED) for each in (0, 1)]
    west.write({"values.yaml": yaml.safe_dump(node_set(env=[{"name": "NEW", "value": "1"}]))})
    status = waiting(west, push_window(6), f"since {west.name}-cpu rolls")
    assert seconds_at(status.gate.until) == pytest.approx(time.time() + 5 * 3600, abs=300)
    assert not west.sh("sinfo -h -R")

    push_window(0)
    west.eventually(lambda: "cpu-1" in west.sh("sinfo -h -R"), "the first drain")
    revision = push_window(6)
    west.reaches(State.APPLYING, revision)
    for job in jobs:
        release_job(west, job)
    waiting(west, revision, "1 more worker")
    assert (replaced(), west.sh("sinfo -h -R")) == ([f"{west.name}-cpu-1"], "")

    assert west.slurmcd("approve", west.name, "--revision", revision).returncode == 0
    west.reaches(State.LIVE, revision)
    assert replaced() == [f"{west.name}-cpu-0", f"{west.name}-cpu-1"]
