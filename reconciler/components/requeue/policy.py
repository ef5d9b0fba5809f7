"""Which jobs `nodesetUpdateJobPreemption` names."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any


@dataclass(frozen=True)
class Policy:
    # "partition", "qos" or "time".
    method: str
    patterns: tuple[str, ...] = ()
    # How long after its worker's drain a job is left to run.
    seconds: int = 0

    @classmethod
    def stored(cls, details: dict[str, Any]) -> "Policy":
        return cls(details["method"], tuple(details["patterns"]), details["seconds"])

    def names(self, partition: str, qos: str) -> bool:
        name = qos if self.method == "qos" else partition
        return self.method == "time" or bool(name and any(matches(each, name) for each in self.patterns))


@lru_cache(maxsize=4096)
def matches(pattern: str, name: str) -> bool:
    """The whole name. Raises ValueError for a bad pattern. RE2 never backtracks, so none can hang a pass."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.fullmatch(pattern, name, options) is not None
    except re2.error as why:
        said = why.args[0]
        raise ValueError(said.decode(errors="replace") if isinstance(said, bytes) else said) from None
