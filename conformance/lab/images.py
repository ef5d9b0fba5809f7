"""The Slurm images, built from images/slurm/Dockerfile."""

from reconciler.findings import Trouble

REPOSITORY = "localhost/slurmcd-slurm"
LAB_IMAGE = f"{REPOSITORY}:lab"
# Debian packages one Slurm release in each of its suites.
SUITES = {"26.05": "forky", "24.11": "trixie"}


def slurm_image(release: str) -> str:
    if release not in SUITES:
        raise Trouble(f"The lab has no Slurm {release!r}.", f"Choose {' or '.join(SUITES)}.")
    return f"{REPOSITORY}:{release}"
