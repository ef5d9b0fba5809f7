import pytest

from conformance.lab.running import CONTROL_PLANE
from tests.support.clusters import UNTIL_RELEASED, new_cluster, release_job

# It cordons the node that every other test's pods need.
pytestmark = pytest.mark.alone


def test_a_cordoned_worker_drains_and_can_be_evicted_only_once_it_is_empty(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "cordon", "--resync", "2") as cluster:
        cluster.deploy()
        busy, idle = (f"{cluster.name}-cpu-{ordinal}" for ordinal in (0, 1))
        job = cluster.start_job(f"-w {busy}", UNTIL_RELEASED)

        def evictable():
            return cluster.kubectl("get", "pods", "-l", "slurmcd.io/evictable", "-o", "name").replace(
                "pod/", ""
            )

        lab.kubectl("cordon", CONTROL_PLANE)
        try:
            assert cluster.eventually(evictable, "the idle worker to be evictable") == idle
            assert "DRAIN" in cluster.nodes()[busy]["State"]
            release_job(cluster, job)
            cluster.eventually(lambda: busy in evictable(), "the other one to be evictable")
        finally:
            lab.kubectl("uncordon", CONTROL_PLANE)
        cluster.eventually(lambda: cluster.sh("sinfo -h -p all -o %T") == "idle", "both to be resumed")
        assert evictable() == ""

        # One whose container can't start would otherwise keep `kubectl drain` waiting for ever.
        cluster.kubectl("set", "image", f"pod/{idle}", "slurmd=localhost/absent:1")
        cluster.eventually(lambda: not cluster.sh("echo up", idle, check=False), "the worker to be down")
        lab.kubectl("cordon", CONTROL_PLANE)
        try:
            cluster.eventually(lambda: idle in evictable(), "it to be evictable")
        finally:
            lab.kubectl("uncordon", CONTROL_PLANE)
