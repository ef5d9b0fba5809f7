"""Users by the thousand, whose entries and homes are made together. benchmarks/users.py has the times."""

import pytest

from conformance.subjects.whole import small_accounting
from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster, node_set

pytestmark = pytest.mark.long

USERS = 1500


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "many") as cluster:
        cluster.deploy(values=small_accounting(lab.image()) | node_set(replicas=1))
        yield cluster


def shown(cluster, what):
    return cluster.sh(f"sacctmgr -nP show {what}").split()


def test_each_gets_their_accounts_their_limits_and_a_home(cluster):
    worker = f"{cluster.name}-cpu-0"
    cluster.sh("mkdir -m 711 /home/u5", worker)
    users = {
        f"u{n}": {"uid": 10_000 + n, "accounts": [["a"], ["a", "b"], ["b", "a"]][n % 3]} for n in range(USERS)
    }
    users["u4"]["config"] = {"MaxJobs": 4}
    cluster.edit("cluster.yaml", {"accounts": {"a": {}, "b": {"parent": "a"}}, "users": users})

    cluster.deploy()

    defaults = {f"{name}|{user['accounts'][0]}" for name, user in users.items()}
    assert {*shown(cluster, "users format=user,defaultaccount")} == {"root|root", *defaults}
    assert shown(cluster, "associations users=u4,u7 account=b format=user,maxjobs") == ["u4|4", "u7|"]
    assert cluster.sh("stat -c '%a %u %g' /home/u5 /home/u999", worker) == "711 0 0\n750 10999 10999"
    as_u2 = "cd /tmp && setpriv --reuid=10002 --regid=10002 --init-groups"
    assert cluster.sh(f"{as_u2} timeout 60 srun printenv SLURM_JOB_ACCOUNT") == "b"
    # Only a slurmdbd that knows their uid lets a user do this.
    cluster.sh(f"{as_u2} sacctmgr -i modify user where name=u2 set DefaultAccount=a")


def test_one_that_sacctmgr_refuses_is_named_alone_and_the_commit_is_undone(cluster):
    more = {f"v{n}": {"uid": 20_000 + n, "accounts": ["a"], "config": {"MaxJobs": 1}} for n in range(8)}
    more["v5"]["accounts"] = ["nowhere"]
    cluster.edit("cluster.yaml", {"users": more})

    status = cluster.settled(cluster.push())

    assert (status.state, [each.message[:26] for each in errors(status)]) == (
        State.ROLLED_BACK,
        ["user v5 in account nowhere"],
    )
    assert not shown(cluster, "associations users=v0,v7")


def test_they_all_go_again(cluster):
    cluster.edit("cluster.yaml", {"users": None})
    assert errors(cluster.deploy()) == []
    assert shown(cluster, "associations format=user") == ["root"]
