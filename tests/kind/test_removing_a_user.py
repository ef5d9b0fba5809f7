"""A removed user's logins end at once, and their jobs hold only the rest."""

from conformance.subjects.whole import login, new_key, ssh, worker
from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster, node_set

SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}


def test_logins_end_while_the_commit_is_held_and_come_back_with_a_revert(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "leaver") as cluster:
        common = {"pod": {"resources": SMALL}, "service": {"type": "ClusterIP"}}
        cluster.deploy(values={"login": {"enabled": True, "common": common}} | node_set(replicas=1))
        users = {
            name: {"uid": uid, "sshKeys": [new_key(cluster, name)]}
            for uid, name in enumerate(("ada", "bo", "cy"), 2001)
        }
        cluster.edit("cluster.yaml", {"users": users})
        cluster.deploy()
        batch = ssh(cluster, "ada", "sbatch --parsable --hold --wrap true")
        options = "-o BatchMode=yes -o UserKnownHostsFile=/tmp/known_hosts"
        for name, command in {
            "ada": "sleep 1h",
            "bo": "srun --chdir=/tmp sleep 1h",
            "cy": "sleep 1h",
        }.items():
            session = f"ssh {options} -i /tmp/{name}.key {name}@{cluster.name}-login {command}"
            cluster.sh(f"setsid {session} >/dev/null 2>&1 &", worker(cluster))

        def logged_in():
            return set(cluster.sh("ps -C sshd,sshd-session -o user=", login(cluster)).split()) & {*users}

        cluster.eventually(
            lambda: logged_in() == {*users} and "RUNNING" in cluster.jobs().values(), "sessions"
        )
        cluster.edit("cluster.yaml", {"users": {"ada": None, "bo": None}})
        status = cluster.settled(cluster.push())

        assert (status.state, {each.id for each in errors(status)}) == (State.HELD, {"user-in-use"})
        assert [each.id for each in status.findings if "sessions of bo on" in each.message] == [
            "user-still-in"
        ]
        assert logged_in() == {"bo", "cy"}
        assert ["Permission denied" in ssh(cluster, name, "true") for name in users] == [True, True, False]
        assert (cluster.jobs()[batch], sorted(cluster.jobs().values())) == ("PENDING", ["PENDING", "RUNNING"])

        cluster.edit("cluster.yaml", {"users": users})
        cluster.deploy()
        assert ssh(cluster, "ada", "echo in") == "in"
