"""A worker that fails its health check, beside slurmcd's own drains. Slurm's timer plays no part."""

import pytest

from conformance.checks.health.workers import reason, wake
from tests.support.clusters import UNTIL_RELEASED, new_cluster, node_set, release_job

pytestmark = pytest.mark.long

CAUSE = "slurmcd-health: odd: no fan"
ODD = "#!/bin/sh\n[ ! -e /tmp/well ] || exit 0\ncase $SLURMD_NODENAME in *-1) echo no fan; exit 2 ;; esac\n"


def await_drain(cluster):
    sick = f"{cluster.name}-cpu-1"
    cluster.eventually(lambda: reason(cluster, sick).startswith(CAUSE), "the sick worker to be drained")
    return sick


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "sick") as cluster:
        cluster.edit("cluster.yaml", {"health": {"disk": {"full": "100%"}}})
        cluster.deploy({"extra.conf": "HealthCheckInterval=36000\n", "files/health.d/odd": ODD})
        yield cluster


def test_it_is_drained_again_when_a_rolls_drain_is_lifted(cluster):
    sick = await_drain(cluster)

    cluster.sh(f"scontrol update NodeName={sick} State=DRAIN Reason='slurmcd: update'")
    wake(cluster, sick)

    await_drain(cluster)


def test_it_is_replaced_in_a_roll_and_stays_drained(cluster):
    sick, before = await_drain(cluster), cluster.incarnations()

    cluster.deploy(values=node_set(env=[{"name": "ROLLED", "value": "1"}]))

    assert cluster.incarnations()[sick] != before[sick]
    assert reason(cluster, sick).startswith(CAUSE)
    assert cluster.sh("srun hostname") == f"{cluster.name}-cpu-0"


def test_it_stays_drained_though_it_recovers_while_it_is_scaled_away(cluster):
    sick = await_drain(cluster)

    def check(*, is_well):
        cluster.sh(f"{'touch' if is_well else 'rm'} /tmp/well", sick)
        cluster.sh(f"SLURMD_NODENAME={sick} /etc/slurm/slurmcd/health/run started", sick)

    check(is_well=True)
    job = cluster.start_job(f"--nodelist={sick}", UNTIL_RELEASED)
    check(is_well=False)
    await_drain(cluster)

    cluster.push(values=node_set(replicas=1))
    cluster.eventually(lambda: reason(cluster, sick).startswith("slurmcd: scale down"), "slurmcd's drain")
    check(is_well=True)

    assert reason(cluster, sick).startswith(f"slurmcd: scale down; {CAUSE}")
    release_job(cluster, job)
    cluster.eventually(lambda: sick not in cluster.nodes(), "its node to be deleted")
