import json
import subprocess

import pytest

from conformance.driver import SLURMCD
from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster

pytestmark = pytest.mark.long

VALUES = """\
slurmConfig: {SchedulerParameters: "", PreemptType: preempt/not_in_the_lab}
compute:
  nodes:
    gpu: {enabled: true, replicas: 1, gresGpu: "h100:8", resources: {limits: {memory: 960Gi}}}
"""


def test_jobs_survive_a_live_rehearsal_that_changes_the_slurm_image(tmp_path):
    (tmp_path / "values.yaml").write_text(VALUES)
    flags = ["--to", "8.2", "--format", "json", "--live", "--slurm-from", "24.11", "--slurm-to", "26.05"]
    done = subprocess.run(
        [*SLURMCD, "rehearse", tmp_path / "values.yaml", *flags], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    live = json.loads(done.stdout)["clusters"][0]["live"]
    assert [(job["during"], job["after"]) for job in live["jobs"]] == [
        ("RUNNING", "COMPLETED"),
        ("PENDING", "COMPLETED"),
    ]
    assert live["tried"] == ["replay", "trial"]
    assert live["restarted"] == ["controller-0", "gpu-0"]
    changed = {each["subject"]: (each["before"], each["after"]) for each in live["differences"]}
    assert [version[:5] for version in changed["SLURM_VERSION"]] == ["24.11", "26.05"]
    assert changed["SchedulerParameters"][1] == "(null)"
    assert changed["node gpu-0: RealMemory"][1] == "448"
    assert "slurmConfig.PreemptType" in live["scaledDown"][-1]


def test_the_daemon_holds_an_upgrade_until_its_errors_are_gone(lab, tmp_path_factory):
    def profile(value):
        return {"compute": {"securityContext": {"appArmorProfile": value}, "nodes": {"cpu": {"replicas": 0}}}}

    with new_cluster(lab, tmp_path_factory, "upgrade") as cluster:
        old = cluster.deploy({"cluster.yaml": 'sunk: "8.1"\n'}, profile({"type": "Unconfined"}))

        held = cluster.settled(cluster.push({"cluster.yaml": 'sunk: "8.2"\n'}))
        assert (held.state, held.live_revision) == (State.HELD, old.live_revision)
        assert [each.id for each in errors(held)] == ["security-context"]

        cluster.deploy(values=profile(None))
