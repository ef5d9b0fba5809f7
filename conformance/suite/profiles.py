"""How a run's subjects can differ: by the family of their image, and by a safeguard switched off."""

from dataclasses import dataclass
from enum import StrEnum


class Safeguard(StrEnum):
    CONTAINMENT = "containment"
    PREFLIGHT = "preflight"
    PROBE = "probe"
    REPLAY = "replay"
    TRIAL = "trial"
    TOPOLOGY = "topology"


@dataclass(frozen=True)
class Profile:
    # The plugin for both AuthType and CredType.
    auth: str
    # None takes whatever the image has.
    slurm_uid: int | None = None
    repository: str | None = None


PROFILES = {
    "default": Profile("slurm"),
    "munge": Profile("munge"),
    "slurm-docker-cluster": Profile("munge", 990, "giovtorres/slurm-docker-cluster"),
}


def profile_for(image: str) -> str:
    folder, slash, last = image.partition("@")[0].rpartition("/")
    repository = f"/{folder}{slash}{last.partition(':')[0]}"
    known = (name for name, each in PROFILES.items() if repository.endswith(f"/{each.repository}"))
    return next(known, "default")
