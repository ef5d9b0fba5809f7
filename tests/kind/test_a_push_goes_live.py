import json

import pytest

from reconciler.state.status import State
from tests.support.clusters import new_cluster


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "push", "--resync", "3") as cluster:
        cluster.deploy()
        yield cluster


def start_times(cluster):
    return {name: node["SlurmdStartTime"] for name, node in cluster.nodes().items()}


def versions(cluster):
    columns = "NAME:.metadata.name,VERSION:.metadata.resourceVersion"
    return cluster.kubectl("get", "configmaps,secrets,services", "-o", f"custom-columns={columns}")


def test_a_pushed_value_is_live_with_the_job_alive_and_no_pod_restarted(cluster):
    job = cluster.start_job()
    pods, started = cluster.incarnations(), start_times(cluster)
    assert cluster.config()["MaxJobCount"] == "10000"

    revision = cluster.push({"extra.conf": "MaxJobCount=20000\n"})
    waited = cluster.slurmcd("status", cluster.name, "--wait", revision, "--format", "json")

    assert waited.returncode == 0, cluster.diagnostics()
    assert json.loads(waited.stdout)["clusters"][0]["liveRevision"] == revision
    assert cluster.config()["MaxJobCount"] == "20000"
    assert len(started) == 2
    assert all(time != started[name] for name, time in start_times(cluster).items())
    assert (cluster.jobs()[job], cluster.incarnations()) == ("RUNNING", pods)
    assert "sleep 3600" in cluster.sh("ps ax", pod=cluster.sh(f"squeue -h -j {job} -o %N"))
    cluster.sh(f"scancel {job}")


def test_run_once_exits_0_when_the_commit_is_live_and_1_when_it_is_rejected(cluster):
    cluster.stop_daemon()
    for line, code in (("KillWait=29", 0), ("KillWait=soon", 1)):
        cluster.push({"extra.conf": line})
        cluster.start_daemon("--once")
        assert cluster.daemon.wait(180) == code
        assert cluster.config()["KillWait"] == "29 sec"
    cluster.start_daemon()


def test_a_commit_of_comments_writes_nothing_and_reconfigures_nothing(cluster):
    cluster.deploy({"extra.conf": "KillWait=31\n"})
    before = versions(cluster), start_times(cluster), cluster.config()["BOOT_TIME"]
    cluster.deploy({"extra.conf": "# Jobs need the time.\r\n\r\nKillWait=31  # seconds\r\n"})
    assert (versions(cluster), start_times(cluster), cluster.config()["BOOT_TIME"]) == before


def test_a_script_and_the_line_that_names_it_arrive_together_and_an_edit_restarts_nothing(cluster):
    pods = cluster.incarnations()
    for word in ("one", "it's $two"):
        script = f"#!/bin/sh\ncat <<'END'\nexport WORD={word}\nEND\n"
        cluster.deploy({"files/hooks/task.sh": script, "extra.conf": "TaskProlog=/etc/slurm/hooks/task.sh\n"})
        assert cluster.sh("srun -N2 printenv WORD").split("\n") == [word, word]
    cluster.deploy({"files/hooks/task.sh": None, "extra.conf": ""})
    assert "hooks" not in cluster.sh("ls /etc/slurm", pod=f"{cluster.name}-cpu-0")
    assert cluster.incarnations() == pods


def test_slurm_conf_and_gres_conf_change_together(cluster):
    files = {"files/gres.conf": "Name=widget Flags=CountOnly\n", "extra.conf": "GresTypes=gpu,widget\n"}
    cluster.deploy(files)
    seen = cluster.sh("cat /run/slurm/conf/slurm.conf /run/slurm/conf/gres.conf", pod=f"{cluster.name}-cpu-1")
    assert seen.count("widget") == 2
    assert "widget" not in cluster.sh("grep error /var/log/slurm/slurmctld.log", check=False)
    cluster.deploy({"files/gres.conf": None, "extra.conf": ""})


def test_diff_names_the_key_and_is_empty_once_it_is_live(cluster):
    cluster.deploy({"extra.conf": ""})
    cluster.write({"extra.conf": "KillWait=45\n"})
    assert "KillWait: 30 -> 45" in cluster.slurmcd("diff", ".").stdout
    cluster.deploy()
    assert cluster.slurmcd("diff", ".").stdout == ""


def test_a_refusal_shows_in_status_and_as_an_event(cluster):
    live = cluster.deploy({"extra.conf": ""}).live_revision
    revision = cluster.push({"extra.conf": "\nMaxJobCount=20000 Prolog=/x\n"})
    waited = cluster.slurmcd("status", "--wait", revision, "--format", "json", cluster.name)
    (status,) = json.loads(waited.stdout)["clusters"]
    assert (waited.returncode, status["state"], status["liveRevision"]) == (1, "Rejected", live)
    assert (status["findings"][0]["id"], status["findings"][0]["line"]) == ("two-directives", 2)
    cluster.eventually(lambda: "extra.conf:2" in cluster.kubectl("get", "events"), "the Event")
    assert "Rejected" in cluster.slurmcd("history", cluster.name).stdout.split("\n")[0]


def test_a_value_changed_with_scontrol_is_put_back_and_a_closed_partition_stays_closed(cluster):
    cluster.deploy({"extra.conf": ""})
    cluster.sh("scontrol update PartitionName=cpu State=DOWN")
    job = cluster.submit("--partition=cpu")

    cluster.sh("scontrol update PartitionName=cpu MaxTime=500")
    cluster.eventually(lambda: "repaired: MaxTime" in cluster.kubectl("get", "events"), "the repair")
    assert "repaired: MaxTime of partition cpu" in cluster.slurmcd("status", cluster.name).stdout
    assert cluster.sh("sinfo -h -p cpu -o '%a %l'") == "down infinite"
    cluster.deploy({"extra.conf": "KillWait=46"})
    assert (cluster.sh("sinfo -h -p cpu -o %a"), cluster.jobs()[job]) == ("down", "PENDING")

    cluster.sh(f"scancel {job} && scontrol update PartitionName=cpu State=UP")


def test_a_partition_that_git_closed_is_reopened_by_git(cluster):
    for state, shown in [("State=DOWN", "down"), ("", "up")]:
        cluster.deploy({"extra.conf": f"PartitionName=spare Nodes=ALL {state}"})
        assert cluster.sh("sinfo -h -p spare -o %a") == shown


def test_workers_added_by_hand_stay_while_drift_is_only_reported(cluster):
    cluster.stop_daemon()
    cluster.start_daemon("--drift=report")
    cluster.kubectl("scale", "statefulset", f"{cluster.name}-cpu", "--replicas=3")
    cluster.eventually(lambda: len(cluster.nodes()) == 3, "the third worker")
    cluster.eventually(lambda: "more than 2 workers" in cluster.slurmcd("status").stdout, "the warning")
    assert cluster.deploy().has_drifted
    assert not [node for node in cluster.nodes().values() if "DRAIN" in node["State"]]

    cluster.stop_daemon()
    cluster.start_daemon()
    cluster.eventually(lambda: len(cluster.nodes()) == 2, "the repair")


def test_a_controller_that_restarts_on_a_broken_file_comes_up_on_the_last_good_one_and_says_so(cluster):
    revision = cluster.deploy({"extra.conf": "KillWait=47\n"}).live_revision
    job = cluster.start_job()
    cluster.stop_daemon()
    cluster.kubectl(
        "patch", "configmap", f"{cluster.name}-config", "-p", '{"data": {"slurm.conf": "Bogus=1"}}'
    )
    cluster.kubectl("delete", "pod", f"{cluster.name}-controller-0")
    cluster.eventually(lambda: "UP" in cluster.sh("scontrol ping", check=False), "slurmctld")
    assert (cluster.config()["KillWait"], cluster.jobs()[job]) == ("47 sec", "RUNNING")
    logs = "logs", f"{cluster.name}-controller-0"
    cluster.eventually(lambda: "last good config" in cluster.kubectl(*logs, check=False), "its log")

    cluster.start_daemon()
    cluster.eventually(
        lambda: "started-on-last-good" in cluster.slurmcd("status", cluster.name).stdout, "the note"
    )
    cluster.reaches(State.LIVE, revision)
    assert "KillWait=47" in cluster.kubectl("get", "configmap", f"{cluster.name}-config", "-o", "yaml")
