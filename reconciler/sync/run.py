"""What the steps of one pass share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from reconciler import targets
from reconciler.findings import Finding
from reconciler.kube.changes import Agreed
from reconciler.state import release
from reconciler.state.record import Record, save_record
from reconciler.state.release import Release
from reconciler.targets.base import Site, Target


class Hold(Exception):
    """The change is valid, but would cost jobs or data."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self.findings = list(findings)


@dataclass(frozen=True)
class Options:
    preflight: bool = True
    repair_drift: bool = True


@dataclass
class Memory:
    """What one pass leaves for the next. Losing it costs time, and one more try of a change that failed."""

    agreed: Agreed = field(default_factory=dict)
    releases: dict[str, Release] = field(default_factory=dict)
    # The attempt that was refused by preflight or rolled back, so that it is not repeated at each resync.
    refused: tuple[str, list[Finding]] | None = None
    failed: tuple[str, list[Finding]] | None = None
    # The errors of the upgrade that a revision makes.
    rehearsed: tuple[str, list[Finding]] | None = None
    # No change of topology alone is made before this time, on the monotonic clock.
    topology_due: float = 0
    # The change under way, for its status.
    changes: tuple[str, ...] = ()
    steps: dict[str, float] = field(default_factory=dict)


@dataclass(kw_only=True)
class Run:
    site: Site
    record: Record
    memory: Memory
    options: Options
    revision: str
    # The last revision at which the cluster is known to have been live.
    live_revision: str | None
    # Whether the branch's tip can say that a commit changed nothing, so that the record need not.
    may_carry: bool = False
    # Whether a change of topology is put off or about to come, so that another pass is needed soon.
    topology_behind: bool = False

    @property
    def approved(self) -> bool:
        return self.record.approved == self.revision

    def target(self, name: str) -> Target:
        return targets.live(name, self.site)

    def release(self, key: str | None) -> Release | None:
        if key and key not in self.memory.releases and (found := release.fetch(self.site, key)):
            self.memory.releases[key] = found
        return self.memory.releases.get(key or "")

    def save(self) -> None:
        save_record(self.site.kube, self.record)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.memory.steps[name] = round(self.memory.steps.get(name, 0) + time.monotonic() - start, 3)
