"""Native clusters in the lab."""

import secrets
from contextlib import contextmanager

import pytest

from conformance.driver import Cluster


@contextmanager
def new_cluster(lab, tmp_path_factory, stem, *daemon_flags, kind=Cluster):
    """It sets KUBECONFIG itself, since a module's fixtures run before any test's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(lab.kubeconfig))
        with kind(tmp_path_factory.mktemp(stem), f"{stem}-{secrets.token_hex(2)}", daemon_flags) as cluster:
            yield cluster


def errors(status):
    return [each for each in status.findings if each.severity == "error"]


def node_set(**values):
    return {"compute": {"nodes": {"cpu": values}}}


# So that a test can end it when it likes, and see that it ended well.
UNTIL_RELEASED = "until [ -e /tmp/release-$SLURM_JOB_ID ]; do sleep 0.3; done"


def release_job(cluster, job):
    cluster.sh(f"touch /tmp/release-{job}", pod=cluster.pod_of(cluster.sh(f"squeue -h -j {job} -o %N")))
    cluster.eventually(lambda: cluster.jobs().get(job, "COMPLETED") == "COMPLETED", f"job {job} to end")
