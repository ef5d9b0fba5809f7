"""Scripts that fail only on a real worker."""

import threading

import pytest

from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import UNTIL_RELEASED, errors, new_cluster, node_set, release_job
from tests.support.judged import a_new_job_runs, conf, said, states, stopped

pytestmark = pytest.mark.long

ALL_IDLE = {"0": "IDLE", "1": "IDLE", "2": "IDLE"}


def script(folder, body):
    return {"files": {f"files/{folder}/10-x.sh": f"#!/bin/sh\n{body}\n"}}


def named(key, body="exit 1"):
    return {"files": {**conf(f"{key}=/etc/slurm/x.sh")["files"], "files/x.sh": f"#!/bin/sh\n{body}\n"}}


ROLLED_BACK = {
    "H11": (script("prolog.d", "exit 1"), "files/prolog.d/10-x.sh:1"),
    "H13": (named("TaskProlog"), "files/x.sh:1"),
    "an epilog": (script("epilog.d", "exit 1"), "files/epilog.d/10-x.sh:1"),
    "the controller's prolog": (named("PrologSlurmctld"), "files/x.sh:1"),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "probe") as cluster:
        judged.start(cluster, replicas=3)
        yield cluster


@pytest.fixture(autouse=True)
def every_worker_is_in_service_afterwards(cluster):
    yield
    judged.empty_the_queue(cluster)
    judged.go_back(cluster)
    # A node that has been resumed is "idle*" until it has answered, and gets no probe meanwhile.
    cluster.eventually(
        lambda: cluster.sh("sinfo -h -N -o %t | sort -u") == "idle", "every worker to be idle", 30
    )


@pytest.fixture
def most_drained(cluster):
    """A function for the most nodes that Slurm's log has had drained at once."""
    seen = int(cluster.sh("wc -l </var/log/slurm/slurmctld.log"))

    def most():
        drained, counts = set(), [0]
        for line in cluster.sh(f"tail -n +{seen + 1} /var/log/slurm/slurmctld.log").splitlines():
            if "state set to" in line and (node := line.partition(" node ")[2].split(" ")[0]):
                drained = (
                    drained | {node} if "DRAIN" in line.partition("state set to")[2] else drained - {node}
                )
                counts.append(len(drained))
        return max(counts)

    return most


def worker(cluster, number):
    return f"{cluster.name}-cpu-{number}"


def fill(cluster):
    return [cluster.start_job(f"--exclusive -w {worker(cluster, n)}", UNTIL_RELEASED) for n in range(3)]


@pytest.mark.parametrize("case", ROLLED_BACK)
def test_a_script_that_fails_is_rolled_back_and_its_drains_are_lifted(cluster, most_drained, case):
    commit, place = ROLLED_BACK[case]
    assert stopped(cluster, commit) == (State.ROLLED_BACK, [f"jobs-fail {place}"]), said(cluster)
    assert states(cluster) == ALL_IDLE
    assert most_drained() < 3
    a_new_job_runs(cluster, "--nodes=3")


def test_what_only_the_live_slurm_refuses_is_rolled_back_with_its_line(cluster):
    state, found = stopped(cluster, conf("JobCompType=jobcomp/filetxt"))
    assert (state, found[0].partition(":")[0]) == (State.ROLLED_BACK, "slurm-refused extra.conf"), said(
        cluster
    )
    a_new_job_runs(cluster, "--nodes=3")


def test_a_controller_that_crashes_again_and_again_on_the_new_files_is_rolled_back(cluster):
    # No scratch Slurm runs this program. It lets each reconfigure and each start succeed first, since one
    # that fails puts the old files back by itself.
    crash = """cd /run/slurmcd; if [ -e booted ]; then mark=loaded; else mark=booted; fi
        setsid -f sh -c "until [ -e $mark ]; do sleep 0.02; done; pkill -KILL slurmctld" >/dev/null 2>&1
        sleep 0.3"""
    commit = named("SlurmctldPrimaryOnProg", crash)
    assert stopped(cluster, commit)[0] is State.ROLLED_BACK, said(cluster)
    a_new_job_runs(cluster, "--nodes=3")


def test_a_controller_that_hangs_on_the_new_files_is_rolled_back_under_a_running_job(cluster):
    job = cluster.start_job(command=UNTIL_RELEASED)
    assert stopped(cluster, named("SlurmctldPrimaryOnProg", "sleep 9000"))[0] is State.ROLLED_BACK, said(
        cluster
    )
    release_job(cluster, job)


def test_workers_on_which_jobs_fail_are_rolled_back_too(cluster):
    cluster.deploy(**script("prolog.d", "! grep -qa BROKEN /proc/1/environ"))
    broken = {"values": node_set(env=[{"name": "BROKEN", "value": "yes"}])}
    state, found = stopped(cluster, broken)
    assert (state, found[0].partition(":")[0]) == (State.ROLLED_BACK, "jobs-fail values.yaml"), said(cluster)
    a_new_job_runs(cluster, "--nodes=3")


def test_new_pods_are_probed_while_the_roll_still_waits_for_a_job(cluster):
    cluster.deploy(**named("TaskProlog", "! grep -qa BROKEN /proc/1/environ"))
    running = cluster.start_job(f"--exclusive -w {worker(cluster, 0)}", UNTIL_RELEASED)
    state, found = stopped(cluster, {"values": node_set(env=[{"name": "BROKEN", "value": "yes"}])})
    assert (state, found[0].partition(":")[0]) == (State.ROLLED_BACK, "jobs-fail values.yaml"), said(cluster)
    assert cluster.jobs()[running] == "RUNNING"


def test_a_good_script_is_live_once_a_probe_has_run_it(cluster):
    cluster.deploy(**script("prolog.d", "touch /tmp/ran-$SLURM_JOB_ID"))
    job, node = cluster.sh("squeue -h -t completed -n slurmcd-probe -S -i -o '%i %N'").split()[:2]
    cluster.sh(f"test -e /tmp/ran-{job}", node)
    assert cluster.sh("scontrol show reservations") == "No reservations in the system"


def test_someone_elses_drain_stays(cluster):
    cluster.sh(f"scontrol update NodeName={worker(cluster, 0)} State=DRAIN Reason='Prolog error'; sleep 1")
    assert stopped(cluster, ROLLED_BACK["H11"][0])[0] is State.ROLLED_BACK
    assert states(cluster) == ALL_IDLE | {"0": "IDLE+DRAIN"}
    cluster.sh(f"scontrol update NodeName={worker(cluster, 0)} State=RESUME")


def test_someone_elses_drain_stays_though_slurm_overwrites_its_reason(cluster):
    cluster.sh(f"scontrol update NodeName={worker(cluster, 0)} State=DRAIN Reason='bad DIMM'; sleep 1")
    # As slurmd does when it finds its spool full, whatever the node's state.
    overwrite = f"scontrol update NodeName={worker(cluster, 0)} State=DRAIN Reason='SlurmdSpoolDir is full'"
    revision = cluster.push(**script("prolog.d", "sleep 2; exit 1"))
    cluster.eventually(lambda: cluster.sh("squeue -h -n slurmcd-probe"), "a probe")
    cluster.sh(overwrite)
    cluster.reaches(State.ROLLED_BACK, revision)
    assert cluster.sh("sinfo -h -N -R -o '%N %E' | sort -u") == f"{worker(cluster, 0)} bad DIMM"
    cluster.sh(f"scontrol update NodeName={worker(cluster, 0)} State=RESUME")


@pytest.mark.parametrize(("is_sick", "expected"), [(False, State.ROLLED_BACK), (True, State.LIVE)])
def test_with_one_worker_in_service_the_old_files_tell_who_is_to_blame(cluster, is_sick, expected):
    others = f"{worker(cluster, 1)},{worker(cluster, 2)}"
    cluster.deploy(**named("TaskProlog", "[ ! -e /tmp/sick ]"))
    cluster.sh(f"scontrol update NodeName={others} State=DRAIN Reason=fan")
    cluster.sh("touch /tmp/sick" if is_sick else "true", worker(cluster, 0))
    state, _ = stopped(cluster, named("TaskProlog"))
    cluster.sh("rm -f /tmp/sick", worker(cluster, 0))
    cluster.sh(f"scontrol update NodeName={others} State=RESUME")
    assert (state, "probe-incomplete" in judged.warnings(cluster.status())) == (expected, is_sick), said(
        cluster
    )


def test_an_epilog_that_fails_only_once_the_rollback_has_begun_leaves_no_drain(cluster):
    running = fill(cluster)
    slow = f'[ "$SLURMD_NODENAME" != {worker(cluster, 0)} ] || sleep 15; exit 1'
    revision = cluster.deploy(**script("epilog.d", slow)).desired_revision
    for job in running:
        release_job(cluster, job)
    cluster.reaches(State.ROLLED_BACK, revision)
    cluster.eventually(lambda: states(cluster) == ALL_IDLE, "every worker to be in service", 60)


def test_one_sick_worker_is_not_a_bad_commit(cluster):
    status = cluster.deploy(**script("prolog.d", f'[ "$SLURMD_NODENAME" != {worker(cluster, 0)} ]'))
    assert judged.warnings(status) == ["worker-sick"]
    assert states(cluster) == ALL_IDLE | {"0": "IDLE+DRAIN"}
    cluster.sh(f"scontrol update NodeName={worker(cluster, 0)} State=RESUME")


def test_what_fails_without_the_commit_too_is_not_blamed_on_it(cluster):
    cluster.deploy(**script("prolog.d", "[ ! -e /tmp/sick ]"))
    for number in range(3):
        cluster.sh("touch /tmp/sick", worker(cluster, number))
    status = cluster.deploy(**conf("MaxStepCount=700"))
    for number in range(3):
        cluster.sh("rm /tmp/sick", worker(cluster, number))
    assert "probe-incomplete" in [each.id for each in status.findings]
    assert states(cluster) == ALL_IDLE


def test_with_no_worker_idle_the_next_jobs_are_watched_even_after_live(cluster, most_drained):
    running = fill(cluster)
    queued = [cluster.submit("--exclusive", "true") for _ in range(6)]
    status = cluster.deploy(**ROLLED_BACK["H11"][0])
    assert "watching" in [each.id for each in status.findings]

    threads = [
        threading.Thread(target=cluster.sh, args=(f"touch /tmp/release-{job}", worker(cluster, n)))
        for n, job in enumerate(running)
    ]
    [each.start() for each in threads]
    [each.join() for each in threads]

    rolled_back = cluster.reaches(State.ROLLED_BACK, status.desired_revision)
    assert rolled_back.live_revision != status.desired_revision
    assert most_drained() < 3
    # Slurm keeps a job whose launch has failed from starting again for two minutes.
    cluster.sh(f"scontrol update JobId={','.join(queued)} StartTime=now", check=False)
    assert {cluster.await_end(job) for job in (*running, *queued)} == {"COMPLETED"}


def test_a_controllers_prolog_that_fails_is_found_though_no_worker_is_idle(cluster):
    for number in range(3):
        cluster.start_job(f"--mem=10 -w {worker(cluster, number)}", UNTIL_RELEASED)
    revision = cluster.deploy(**named("PrologSlurmctld")).desired_revision
    lost = cluster.submit("--no-requeue --mem=10", "true")

    status = cluster.reaches(State.ROLLED_BACK, revision)

    assert f"job {lost} (root, cancelled)" in status.message


def test_a_trial_job_that_fails_on_a_worker_is_rolled_back(cluster):
    cluster.edit("cluster.yaml", {"trial": "trial.sh"})
    commit = {"files": {"trial.sh": "#!/bin/sh\nsrun /absent\n"}}
    assert stopped(cluster, commit) == (State.ROLLED_BACK, ["jobs-fail trial.sh:1"]), said(cluster)


def test_no_probe_goes_ahead_of_a_users_job(cluster):
    running = fill(cluster)
    queued = cluster.submit("--exclusive", "sleep 600")
    last_probe = cluster.sh("squeue -h -t all -n slurmcd-probe -S -i -o %i | head -n 1")
    cluster.deploy(**script("prolog.d", "true"))

    release_job(cluster, running[0])

    cluster.eventually(lambda: "watching" not in [each.id for each in cluster.status().findings], "the proof")
    assert cluster.jobs()[queued] == "RUNNING"
    assert cluster.sh("squeue -h -t all -n slurmcd-probe -S -i -o %i | head -n 1") == last_probe
    assert cluster.sh("scontrol show reservations") == "No reservations in the system"


def test_what_only_a_step_meets_is_found_though_a_job_without_one_has_started_well(cluster):
    running = fill(cluster)
    queued = cluster.submit("--exclusive", "sleep 600")
    revision = cluster.deploy(**named("SrunProlog")).desired_revision
    release_job(cluster, running[0])
    cluster.eventually(lambda: "watching" not in [each.id for each in cluster.status().findings], "the proof")

    for job in running[1:]:
        release_job(cluster, job)

    cluster.reaches(State.ROLLED_BACK, revision)
    assert cluster.jobs()[queued] == "RUNNING"


def test_a_script_that_fails_only_for_users_jobs_is_rolled_back_and_their_holds_are_lifted(cluster):
    commit = script("prolog.d", '[ "$SLURM_JOB_UID" = 0 ]')
    cluster.deploy(values={"slurmConfig": {"SchedulerParameters": "bf_continue"}})
    revision = cluster.deploy(**commit).desired_revision
    jobs = [cluster.submit(f"--uid=daemon -w {worker(cluster, number)}", "true") for number in range(2)]

    cluster.reaches(State.ROLLED_BACK, revision)

    assert "held" not in cluster.sh(f"squeue -h -j {','.join(jobs)} -o %r")
    assert states(cluster) == ALL_IDLE


def test_such_a_script_is_rolled_back_though_another_commit_has_come_first(cluster):
    before = cluster.status().live_revision
    cluster.deploy(**script("prolog.d", '[ "$SLURM_JOB_UID" = 0 ]'))
    revision = cluster.deploy(**conf("MaxStepCount=700")).desired_revision
    jobs = [cluster.submit(f"--uid=daemon -w {worker(cluster, number)}", "true") for number in range(2)]

    status = cluster.reaches(State.ROLLED_BACK, revision)

    assert errors(status)[0].file.endswith("prolog.d/10-x.sh")
    assert status.live_revision == before
    cluster.sh(f"scontrol update JobId={','.join(jobs)} StartTime=now", check=False)
    assert {cluster.await_end(job) for job in jobs} == {"COMPLETED"}


@pytest.mark.parametrize("folder", ["prolog.d", "epilog.d"])
def test_one_users_job_is_enough_where_a_probe_shows_its_worker_to_be_well(cluster, folder):
    revision = cluster.deploy(**script(folder, '[ "$SLURM_JOB_UID" = 0 ]')).desired_revision
    cluster.submit("--uid=daemon", "true")
    cluster.reaches(State.ROLLED_BACK, revision)
    assert states(cluster) == ALL_IDLE


def test_a_sick_worker_that_the_first_users_job_meets_is_not_a_bad_commit(cluster):
    cluster.deploy(**script("prolog.d", f'[ "$SLURMD_NODENAME" != {worker(cluster, 2)} ]'))
    cluster.submit(f"-w {worker(cluster, 2)}", "true")
    cluster.eventually(lambda: "which is not to blame" in said(cluster), "the worker to be found sick")
    assert (cluster.status().state, states(cluster)) == (State.LIVE, ALL_IDLE | {"2": "IDLE+DRAIN"})
    cluster.sh(f"scontrol update NodeName={worker(cluster, 2)} State=RESUME")


@pytest.mark.parametrize("key", ["TaskProlog", "PrologSlurmctld"])
def test_a_prolog_that_fails_users_jobs_with_no_drain_is_found_by_a_probe_as_that_user(cluster, key):
    cluster.deploy(**named(key, "true"))
    revision = cluster.deploy(**named(key, '[ "$SLURM_JOB_UID" = 0 ]')).desired_revision
    cluster.submit("--uid=daemon --output=/dev/null", "true")
    cluster.reaches(State.ROLLED_BACK, revision)
    a_new_job_runs(cluster, "--uid=daemon --output=/dev/null")


def test_a_users_job_that_fails_by_itself_is_not_blamed_on_a_new_prolog(cluster):
    cluster.deploy(**named("TaskProlog", "true"))
    cluster.submit("--uid=daemon --output=/dev/null", "false")
    passed = "squeue -h -t completed -u daemon -n slurmcd-probe -o %i"
    before = cluster.sh(passed)
    cluster.eventually(lambda: cluster.sh(passed) != before, "a probe as that user to pass")
    cluster.eventually(
        lambda: "slurmcd-gate" not in cluster.sh("scontrol show reservations"), "the gate to go"
    )
    assert (cluster.status().state, judged.warnings(cluster.status())) == (State.LIVE, [])
