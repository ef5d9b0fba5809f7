"""The shell scripts in this folder."""

from functools import cache
from importlib import resources


@cache
def script(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
