"""What the runner tells the pytest processes."""

import os
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from conformance.suite.profiles import PROFILES, Safeguard

VARIABLE = "SLURMCD_CONFORMANCE"


class Settings(BaseModel, frozen=True):
    # Starts the name of everything that the run makes, so that runs can share a cluster.
    prefix: str
    image: str
    release: str
    profile: str
    in_lab: bool
    without: list[Safeguard]
    checks: list[str]
    # Each check's result is left here as ID.json.
    results: Path
    operator: str = "native"

    @property
    def auth(self) -> str:
        return PROFILES[self.profile].auth


@cache
def current_settings() -> Settings:
    return Settings.model_validate_json(os.environ[VARIABLE])
