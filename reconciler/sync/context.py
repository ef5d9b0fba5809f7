"""What the steps share: the `Context` of a whole pass, and one `Attempt` at a release within it."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from reconciler import targets
from reconciler.cluster.site import Site
from reconciler.components.directory.following import Following
from reconciler.findings import Finding, Origin
from reconciler.git.secrets import Secrets
from reconciler.guards.snapshot import Unknown
from reconciler.guards.verdict import Fault, Harm
from reconciler.judge.edits import Edit
from reconciler.kube.changes import Agreed
from reconciler.render.rendered import Rendered
from reconciler.spec.silence import Silence
from reconciler.state.record import Record
from reconciler.state.release import Release
from reconciler.state.rollout import Run
from reconciler.state.status import Commit, Gate, Wait
from reconciler.state.store import Store
from reconciler.targets.base import Plan, Target


@dataclass(frozen=True, kw_only=True)
class Options:
    # The replay and the trial need preflight's scratch pod, and so go with it.
    preflight: bool = True
    replay: bool = True
    trial: bool = True
    probe: bool = True
    repair_drift: bool = True
    # Seconds for which a change may get no further.
    wait_timeout: float = 900
    # The daemon's own, such as the key for what SOPS has encrypted.
    secrets: Secrets = field(default_factory=Secrets)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Of the replay and the trial."""

    harms: Sequence[Harm] | Unknown = ()
    faults: Sequence[Fault] | Unknown = ()
    warnings: Sequence[Finding] = ()
    # The digest that it is about, and when it was reached, on the monotonic clock.
    release: str = ""
    at: float = 0


@dataclass(frozen=True)
class BackedUp:
    """The last try at a backup before an upgrade from that release, on the monotonic clock."""

    release: str
    at: float
    failure: str = ""


@dataclass(frozen=True, kw_only=True)
class Behind:
    """The branch's head, where the pass takes less than that."""

    revision: str
    commit: Commit | None
    # What it waits for, and what `check` says against it. At least one is set.
    gate: Gate | None
    errors: Sequence[Finding]


@dataclass(kw_only=True)
class Course:
    """A pass's part in a staged rollout. It is empty for a cluster that is in none."""

    behind: Behind | None = None
    # What the pass takes, and whether that has come to be live.
    run: Run | None = None
    is_live: bool = False
    # The commits in it to leave out next, should it need a window.
    to_defer: Sequence[str] = ()
    # Those of the clusters after this one; and its smoke script at a commit, if the branch still has that.
    soaks: Sequence[int] = ()
    smoke_at: Callable[[str], str | None] = lambda revision: None
    # Whether a soak or a smoke job is under way.
    is_proving: bool = False


@dataclass
class DirectoryMemory:
    following: Following
    # The release beside which the list was last made, and when to make it again though nothing is new.
    revised_for: str = ""
    again_at: float = math.inf
    # Whether the database has the list, and what there is to say of that.
    is_provided: bool = False
    refused: list[Finding] = field(default_factory=list)
    # The pods that did not take it, each with the time of the next try, on the monotonic clock.
    failed: dict[str, float] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)


@dataclass
class Memory:
    """What one pass leaves for the next. Losing it costs only time."""

    agreed: Agreed = field(default_factory=dict)
    # Copies of stored releases, by digest.
    releases: dict[str, Release] = field(default_factory=dict)
    # A held or rejected commit is looked at again and again, and these are slow to work out.
    booted: Release | None = None
    refused: tuple[str, list[Finding]] | None = None
    upgrade_errors: tuple[str, list[Finding]] | None = None
    verdict: Verdict | None = None
    backed_up: BackedUp | None = None
    # By revision and digest: the boot that `start_preflight` has begun, until `preflight` takes it.
    booting: dict[str, Future[Release | None]] = field(default_factory=dict)
    # The last release that this daemon has let past the guards.
    judged: str = ""
    # No change of topology alone is made before this time, on the monotonic clock.
    topology_due: float = 0
    directory: DirectoryMemory | None = None
    # The last look that has counted towards a soak, on the monotonic clock, and whether a write came since.
    well_at: float = -math.inf
    has_changed: bool = False
    # The last good and bad specs whose entries were compared.
    failures_seen: tuple[str | None, str | None] = (None, None)
    # That of the last files to be loaded, which also serves a pass that loads none.
    silence: Silence = field(default_factory=Silence)
    # The change under way, for its status.
    changes: tuple[str, ...] = ()
    steps: dict[str, float] = field(default_factory=dict)


@dataclass(kw_only=True)
class Context:
    site: Site
    store: Store
    record: Record
    memory: Memory = field(default_factory=Memory)
    options: Options = field(default_factory=Options)
    revision: str
    commit: Commit | None = None
    course: Course = field(default_factory=Course)
    # A window that the commit waits for, and whether a roll may start a new drain.
    window: Gate | None = None
    may_roll: bool = True
    # Who has approved its holds, or let it by.
    approved_by: str = ""
    # A digest of what the revision gives this cluster. A push for another cluster leaves it as it is.
    inputs: str = ""
    # The last revision at which the cluster is known to have been live.
    live_revision: str | None = None
    # Whether the branch's state can say that a commit changed nothing, so that the record need not.
    may_carry: bool = False
    # Whether a change of topology is put off or about to come, so that another pass is needed soon.
    topology_behind: bool = False
    # The digest of the commit's own release, once `check` has made it.
    tried: str = ""
    # Warnings that hold whatever becomes of the commit.
    notes: list[Finding] = field(default_factory=list)
    # The last wait that this pass has met.
    wait: Wait | None = None

    def target(self, name: str) -> Target:
        def stored() -> Rendered | None:
            release = self.release(self.record.active or self.record.pending)
            return release.rendered if release and release.target == name else None

        return targets.live(name, self.site, stored)

    def release(self, key: str | None) -> Release | None:
        """None if it is not stored, or is damaged."""
        if key and key not in self.memory.releases and (found := self.store.release(key)):
            self.memory.releases[key] = found
        return self.memory.releases.get(key or "")

    @property
    def last_good(self) -> Rendered | None:
        good = self.release(self.record.good)
        return good.rendered if good else None

    def save(self) -> None:
        self.store.save(self.record)

    def note_repairs(self, lines: Iterable[str]) -> None:
        noted = (*self.memory.changes, *(f"repaired: {line}" for line in lines))
        self.memory.changes = tuple(dict.fromkeys(noted))

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.memory.steps[step] = round(self.memory.steps.get(step, 0) + time.monotonic() - start, 3)


@dataclass
class Attempt:
    context: Context
    release: Release

    # For the guards, as `Change` explains them.
    goes_back: bool = False
    removal: str = ""
    target_at: Origin | None = None

    # What each step leaves for those after it.
    plan: Plan = field(default_factory=Plan)
    # What ran before, where that had to be read from the cluster itself.
    as_found: Release | None = None
    upgrade_errors: list[Finding] = field(default_factory=list)
    # What the change does to Slurm's files and workers, and what a scratch Slurm makes of that.
    edits: list[Edit] = field(default_factory=list)
    verdict: Verdict = field(default_factory=Verdict)
    is_verdict_old: bool = False
    # The values that someone has changed with scontrol.
    drifted: list[Finding] = field(default_factory=list)
    # The guards have seen the live Slurm, and let a reconfigure go ahead.
    may_reconfigure: bool = False
    has_kept_down: bool = False
    may_shrink: bool = True
    needs_verifying: bool = True
    warnings: list[Finding] = field(default_factory=list)

    @classmethod
    def at_removal(cls, context: Context, why: str) -> "Attempt":
        record, site = context.record, context.site
        last = context.release(record.active or record.pending)
        target = last.target if last else record.target or "native"
        nothing = Release(
            revision=context.revision, target=target, sunk="", rendered=Rendered(objects=[], files={})
        )
        return cls(
            context, nothing, removal=f"{why}, so cluster {site.name} in {site.namespace} would be deleted"
        )

    @property
    def rendered(self) -> Rendered:
        return self.release.rendered

    @cached_property
    def target(self) -> Target:
        return self.context.target(self.release.target)

    def target_of(self, other: Release | None) -> Target:
        """That of an earlier release, through which its jobs are seen even as the target changes."""
        is_other = other is not None and other.target != self.release.target
        return self.context.target(other.target) if other and is_other else self.target
