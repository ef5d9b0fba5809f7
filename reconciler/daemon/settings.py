"""What `slurmcd run` was told. Its --help explains each."""

from dataclasses import dataclass
from pathlib import Path

from reconciler.git.remote import Remote
from reconciler.git.signatures import Signers


@dataclass(frozen=True, kw_only=True)
class Election:
    namespace: str | None
    name: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    remote: Remote
    path: str
    cache: Path
    git_timeout: float
    signers: Signers | None
    once: bool
    poll: float
    resync: float
    concurrency: int
    repair_drift: bool
    preflight: bool
    replay: bool = True
    trial: bool = True
    probe: bool = True
    wait_timeout: float
    election: Election | None
    listen: tuple[str, int] | None
    commit_status: str | None
    api_url: str | None
