"""Commits that would cost the jobs that are there, and some that only look as if they would."""

import sys

import pytest

from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import new_cluster, node_set
from tests.support.judged import conf, said, stopped

PREEMPTION = ("PreemptType=preempt/partition_prio", "PreemptMode=CANCEL")
QUEUED = {
    "wide": "-p side --nodes=2 --time=60 --mem=100",
    "ssd": "-p all --constraint=ssd",
    "urgent": "-p hi",
    "licensed": "-p all --licenses=lic:4",
    "held": "-p all --hold --mem=300",
    "array": "-p all --array=1-500",
    "tasks": "-p all --nodes=1 --ntasks=2 --mem=10",
}


def side(options, *more):
    return conf(*more, side=f"PartitionName=side {options}")


# Each has a commit, the finding that it must get, and the job that this must name.
HELD = {
    "H1": (conf("MaxJobId=5"), "jobs-would-be-lost extra.conf:4", "array"),
    "H2": (
        conf(*PREEMPTION, hi="PartitionName=hi Nodes=ALL PriorityTier=10 PreemptMode=CANCEL"),
        "jobs-would-be-preempted extra.conf:",
        "running",
    ),
    "gang scheduling, which needs no PreemptType": (
        conf("PreemptMode=GANG", hi="PartitionName=hi Nodes=ALL PriorityTier=10"),
        "jobs-would-be-preempted extra.conf:",
        "running",
    ),
    "fewer tasks on a node": (conf("MaxTasksPerNode=1"), "jobs-would-be-lost extra.conf:4", "tasks"),
    "no time": (conf(hi="PartitionName=hi Nodes=ALL MaxTime=0"), "jobs-would-be-lost extra.conf:2", "urgent"),
    "H4": (conf(licenses=""), "license-in-use extra.conf:3", "licensed"),
    "H5": (side('Nodes=""'), "jobs-would-be-stranded extra.conf:1", "wide"),
    "H6": (side("Nodes=one", "NodeSet=one Feature=first"), "jobs-would-be-stranded extra.conf:1", "wide"),
    "H7": (side("Nodes=fast", "NodeSet=fast Feature=fast"), "jobs-would-be-stranded extra.conf:1", "wide"),
    "H8": (side("Nodes=ALL MaxTime=10"), "jobs-would-be-stranded extra.conf:1", "wide"),
    "H9": (side("Nodes=ALL MaxMemPerNode=20"), "jobs-would-be-stranded extra.conf:1", "wide"),
    "H10": ({"values": node_set(staticFeatures=[])}, "jobs-would-be-stranded values.yaml:", "ssd"),
    "fewer licences": (conf(licenses="Licenses=lic:3"), "jobs-would-be-stranded extra.conf:3", "licensed"),
    "one worker less": ({"values": node_set(replicas=1)}, "jobs-would-be-stranded values.yaml:", "wide"),
    "less memory, for a held job": (
        {"values": node_set(realMemory=200)},
        "jobs-would-be-stranded values.yaml:",
        "held",
    ),
    "one bad line among good ones": (
        side("Nodes=ALL MaxTime=10", "KillWait=9", "MaxStepCount=5000", "PartitionName=new Nodes=ALL"),
        "jobs-would-be-stranded extra.conf:1",
        "wide",
    ),
    "a list of hosts without the job's": (
        side("Nodes=ALL AllocNodes=elsewhere"),
        "jobs-would-be-stranded extra.conf:1",
        "wide",
    ),
    "a group that the user is not in": (
        side("Nodes=ALL AllowGroups=games"),
        "jobs-would-be-stranded extra.conf:1",
        "guest",
    ),
}
LIVE = {
    "H25 requeue": conf(PREEMPTION[0], "PreemptMode=REQUEUE"),
    "H25 cancel": conf(*PREEMPTION),
    "H27": conf("SuspendTime=3600", "SuspendProgram=/bin/true", "ResumeProgram=/bin/true"),
    "an old place for NoInAddrAny": conf("TopologyParam=NoInAddrAny"),
    "an old name of a plugin": conf("AcctGatherEnergyType=acct_gather_energy/rsmi"),
    "a limit that every job is within": side("Nodes=ALL MaxTime=60 MaxMemPerNode=100"),
    "a smaller MaxArraySize, which binds only new jobs": conf("MaxArraySize=100"),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "replay") as cluster:
        judged.start(cluster)
        features = "cpu,ssd,first"
        cluster.sh(f"scontrol update NodeName={cluster.name}-cpu-0 AvailableFeatures={features}")
        cluster.sh(f"scontrol update NodeName={cluster.name}-cpu-0 ActiveFeatures={features}")
        cluster.job = {"running": cluster.start_job("--nodes=2 --exclusive --licenses=lic:2 --time=600")}
        cluster.job |= {name: cluster.submit(options) for name, options in QUEUED.items()}
        cluster.job["guest"] = cluster.submit("-p side --time=5 --mem=10 --uid=daemon --gid=daemon")
        cluster.at_first = cluster.jobs()
        yield cluster


@pytest.fixture(autouse=True)
def the_queue_is_whole_afterwards(cluster):
    yield
    judged.go_back(cluster)
    now = cluster.jobs()
    assert {id: now.get(id) for id in cluster.at_first} == cluster.at_first


@pytest.mark.parametrize("case", HELD)
def test_a_commit_that_would_cost_a_job_is_held_with_the_job_and_the_line(cluster, case):
    commit, finding, job = HELD[case]
    state, found = stopped(cluster, commit)
    assert state is State.HELD, said(cluster)
    assert len(found) == 1, said(cluster)
    assert found[0] == finding or (finding.endswith(":") and found[0].startswith(finding)), said(cluster)
    assert f" {cluster.job[job]}" in said(cluster)


@pytest.mark.parametrize("case", LIVE)
def test_a_commit_that_costs_nothing_goes_live(cluster, case):
    assert stopped(cluster, LIVE[case]) == (State.LIVE, []), said(cluster)


def test_closing_a_partition_goes_on_and_names_the_jobs_that_wait(cluster):
    assert stopped(cluster, side("Nodes=ALL State=INACTIVE")) == (State.LIVE, [])
    [closed] = [each for each in cluster.status().findings if each.id == "partition-closed"]
    assert (closed.line, f"{cluster.job['wide']} (root, pending)" in closed.message) == (1, True)


def test_a_list_of_hosts_that_has_the_jobs_own_goes_live(cluster):
    assert stopped(cluster, side(f"Nodes=ALL AllocNodes={cluster.name}-controller-0")) == (State.LIVE, [])


def test_a_job_that_slurm_has_not_saved_yet_is_seen(cluster):
    first = cluster.submit("-p hi --time=5")
    cluster.write(conf(hi="PartitionName=hi Nodes=ALL MaxTime=10")["files"])
    # Slurm has just saved, and so waits 5 s before it does again.
    second = cluster.submit("-p hi --time=20")
    state, _ = stopped(cluster, {})
    assert state is State.HELD
    assert f"job {second} (root, pending) could never start" in said(cluster)
    cluster.sh(f"scancel {first} {second}")
    cluster.reaches(State.LIVE, cluster.status().desired_revision)


def test_one_job_at_the_back_of_a_deep_queue_is_seen(cluster):
    cluster.sh("for n in $(seq 700); do sbatch -Q -J deep -p hi -t 5 --chdir=/tmp --wrap true; done")
    last = cluster.submit("-J deep -p hi --time=20 --nice=1000")
    assert stopped(cluster, conf(hi="PartitionName=hi Nodes=ALL MaxTime=10"))[0] is State.HELD
    assert f"With this, job {last} (root, pending) could never start" in said(cluster)
    cluster.sh("scancel --name=deep")


def test_a_job_that_is_stuck_already_is_not_blamed_on_a_commit(cluster):
    job = cluster.submit("-p side --nodes=3")
    assert stopped(cluster, conf("MaxStepCount=4000")) == (State.LIVE, [])
    cluster.sh(f"scancel {job}")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("Nodes=ALL MaxNodes=0", "Nodes=ALL"), State.LIVE),
        (("Nodes=ALL", "Nodes=ALL MaxNodes=0"), State.LIVE),
        (("Nodes=ALL MaxNodes=0", "Nodes=ALL MaxTime=10"), State.HELD),
    ],
)
def test_a_job_with_two_partitions_needs_only_one(cluster, options, expected):
    def partitions(*given):
        return conf(*(f"PartitionName=p{number} {each}" for number, each in enumerate(given)))

    cluster.deploy(**partitions("Nodes=ALL", "Nodes=ALL"))
    job = cluster.submit("-p p0,p1 --time=30")
    state, _ = stopped(cluster, partitions(*options))
    message = said(cluster)
    cluster.sh(f"scancel {job}")
    # The job's record keeps its partitions in use.
    assert stopped(cluster, conf())[0] is State.HELD
    judged.approve(cluster)
    assert state is expected, message


def test_a_reservation_that_would_lose_its_partition_holds_the_commit(cluster):
    cluster.deploy(**conf("PartitionName=spare Nodes=ALL"))
    when = "Start=now+2days Duration=60"
    cluster.sh(f"scontrol create reservation Reservation=demo {when} Users=root Partition=spare Nodes=ALL")
    state, found = stopped(cluster, conf())
    cluster.sh("scontrol delete Reservation=demo")
    assert (state, found) == (State.HELD, ["reservation-would-be-lost extra.conf:4"])


@pytest.mark.parametrize(("reserved", "is_held"), [(1, True), (0, False)])
def test_a_job_that_waits_for_a_reservation_needs_its_nodes_in_its_partition(cluster, reserved, is_held):
    where = f"Start=now+2days Duration=60 Nodes={cluster.name}-cpu-{reserved} Flags=IGNORE_JOBS"
    cluster.sh(f"scontrol create reservation Reservation=demo {where} Users=root")
    job = cluster.submit("-p hi --reservation=demo --time=5")
    _, found = stopped(cluster, conf("NodeSet=one Feature=first", hi="PartitionName=hi Nodes=one"))
    cluster.sh(f"scancel {job}; scontrol delete Reservation=demo")
    assert found == ["jobs-would-be-stranded extra.conf:2"] * is_held, said(cluster)


def test_a_job_that_comes_while_the_daemon_is_dead_before_its_write_is_replayed_too(cluster, tmp_path):
    order, usual = tmp_path / "order", cluster.program
    cluster.stop_daemon()
    revision = cluster.push(**side("Nodes=ALL MaxTime=60"))
    order.write_text(f"after store_intent of {revision}")
    cluster.program = (sys.executable, "-m", "tests.support.doomed_daemon", str(order))
    cluster.start_daemon()
    cluster.program = usual
    cluster.daemon.wait(120)
    job = cluster.submit("-p side --time=61")

    cluster.start_daemon()

    status = cluster.settled(revision)
    cluster.sh(f"scancel {job}")
    assert (status.state, f"job {job} (root, pending) could never start" in status.message) == (
        State.HELD,
        True,
    )


def test_diff_shows_what_the_replay_finds(cluster):
    cluster.write(HELD["H8"][0]["files"])
    done = cluster.slurmcd("diff", ".")
    assert (done.returncode, "would be held" in done.stdout) == (1, True), done.stdout + done.stderr
    assert f"job {cluster.job['wide']} (root, pending) could never start" in done.stdout


def test_an_approval_covers_the_jobs_that_were_named(cluster):
    assert stopped(cluster, HELD["H8"][0])[0] is State.HELD
    judged.approve(cluster)
    assert "MaxTime=00:10:00" in cluster.sh("scontrol show partition side")


def test_no_copy_of_the_state_is_left_in_the_scratch_pod(cluster):
    assert stopped(cluster, HELD["H8"][0])[0] is State.HELD
    judged.go_back(cluster)
    pod = cluster.kubectl(
        "get", "pods", "-l", "app.kubernetes.io/name=preflight", "-ojsonpath={..metadata.name}"
    )
    cluster.eventually(
        lambda: cluster.sh("ls /tmp; pgrep slurm; echo .", pod) == ".", "the scratch pod to be empty"
    )
