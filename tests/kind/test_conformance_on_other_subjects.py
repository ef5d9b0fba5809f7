"""`slurmcd conformance` on an image like slurm-docker-cluster's, and on a cluster that it is pointed at."""

import os
import subprocess

import pytest

from conformance.driver import SLURMCD
from conformance.reporting.model import read_report
from conformance.suite.places import lab_image

pytestmark = pytest.mark.long

# A stand-in for giovtorres/slurm-docker-cluster, with what sets that image apart: uid 990, a munge key of its
# own, and an entrypoint that waits for ever. auth/slurm is removed, so that only munge can make it work.
DOCKERFILE = """
FROM {base}
RUN for id in $(getent passwd 990 | cut -d: -f1); do usermod --uid 989 $id; done \\
    && usermod --uid 990 slurm && mungekey --create && rm /usr/lib/*/slurm*/auth_slurm.so
ENTRYPOINT ["sh", "-c", "sleep infinity"]
CMD ["slurmdbd"]
"""
LIVE, CONTROL, DISRUPTIVE = (
    "reconfigure-values-go-live",
    "reconfigure-file-alone-is-not-live",
    "oom-neighbour-survives",
)


@pytest.fixture(scope="module")
def image(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    (folder / "Dockerfile").write_text(DOCKERFILE.format(base=lab.image()))
    return lab.build("localhost/stand-in/giovtorres/slurm-docker-cluster:1", folder / "Dockerfile", folder)


def conformance(folder, *arguments, env=None):
    command = [*SLURMCD, "conformance", "--report", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=1200, env=env)


def outcomes(run):
    return {each.id: each.outcome for each in run.results}


def test_the_images_name_chooses_munge_in_the_labs_containers(image, tmp_path):
    done = conformance(tmp_path, "--image", image, "--only", CONTROL)

    assert done.returncode == 0, done.stderr
    (run,) = read_report(tmp_path).runs
    assert (run.environment.profile, run.environment.image) == ("slurm-docker-cluster", image)
    assert outcomes(run) == {CONTROL: "passed"}


def test_an_image_that_does_not_fit_its_profile_is_refused(lab, tmp_path):
    done = conformance(tmp_path, "--profile", "slurm-docker-cluster", "--only", CONTROL)

    assert done.returncode == 1
    assert "990 in the profile slurm-docker-cluster" in done.stderr


def test_an_existing_cluster_is_used_with_no_docker_and_nothing_disruptive(lab, image, tmp_path):
    env = {key: value for key, value in os.environ.items() if key != "SLURMCD_LAB"}
    env |= {"KUBECONFIG": os.devnull, "DOCKER_HOST": f"unix://{tmp_path}/none"}
    # A cluster pulls its images, and the lab's has no registry, so this one is named as its nodes have it.
    subject = ["--image", lab_image(image, None)[1], "--profile", "slurm-docker-cluster"]
    chosen = [f"--only={each}" for each in (LIVE, CONTROL, DISRUPTIVE)]

    done = conformance(tmp_path, "--kubeconfig", lab.kubeconfig, "--strict", *subject, *chosen, env=env)

    (run,) = read_report(tmp_path).runs
    assert outcomes(run) == {LIVE: "passed", CONTROL: "passed", DISRUPTIVE: "skipped"}, done.stderr
    assert (run.environment.place, run.verdict, done.returncode) == ("existing", "partial", 1)
    prefix = done.stderr.partition("in the namespaces ")[2].partition("*")[0]
    phases = lab.kubectl("get", "namespaces", "--no-headers").splitlines()
    assert prefix and not [line for line in phases if line.startswith(prefix) and "Active" in line]
