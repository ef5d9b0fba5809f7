"""One case after another on one cluster, and the count of how they came out."""

import random
import re
import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.search import truth
from conformance.search.commits import Commit, generate
from conformance.search.subject import Subject, is_in
from reconciler.findings import errors_in
from reconciler.slurm import conf
from reconciler.state.status import State, Status

_STOPPED = (State.REJECTED, State.HELD, State.ROLLED_BACK)
# For how many seconds the jobs are left to run. Slurm enforces time limits and samples memory every 30 s, and
# may take as long to preempt. It adds up usage each minute.
_DWELL = {
    "Preempt|PriorityTier": 8,
    "hi PriorityTier=10| Preempt=": 35,
    "SlurmdTimeout|InactiveLimit|OverMemory|OverTime|SuspendTime|HealthCheck": 35,
    "GrpWall|Mins": 160,
}
# Each says in the status that jobs will wait or be refused, which is what such a commit is for.
_BY_CLOSING = re.compile(
    r"a new job is refused|job \d+ PENDING (Partition(Down|Inactive|Config)|\w+NotAllowed|.*permitted to use)"
)
_MEANT = {
    "partition-closed": _BY_CLOSING,
    "partition-restricted": _BY_CLOSING,
    "submit-limit-reached": re.compile("a new job is refused: .*job submit limit"),
    "node-set-emptied": _BY_CLOSING,
}
# Enough for two probes in turn to be given up, each for not starting.
_WATCH_SECONDS = 240
# Slurm itself would not take the files.
_REFUSED = {"slurm-refused", "controller-down", "workers-not-reloaded", "wait-timed-out", "pod-not-running"}


@dataclass(frozen=True)
class Case:
    seed: int
    commit: list[str]
    queue: list[str]
    # slurmcd's state, and the ids of its errors.
    verdict: str
    findings: list[str]
    message: str
    # What happened to a job or a node with the commit's files, if anything did.
    harm: str
    seconds: float
    # What was still amiss once slurmcd had rolled the commit back.
    cost: str = ""

    @property
    def is_stopped(self) -> bool:
        return self.verdict in _STOPPED

    @property
    def is_meant(self) -> bool:
        return not self.is_stopped and any(
            _MEANT[id].match(self.harm) for id in _MEANT.keys() & self.findings
        )

    @property
    def is_silent_harm(self) -> bool:
        return bool(self.harm) and not self.is_stopped and not self.is_meant

    @property
    def is_wrongly_stopped(self) -> bool:
        return self.is_stopped and not self.harm


def needs_accounting(seed: int) -> bool:
    return seed % 6 == 0


def cases(seeds: Iterator[int], release: str, image: str, *, has_accounting: bool) -> Iterator[Case]:
    """On a new cluster whenever a commit has left the last one past mending."""
    base = Commit(release, has_accounting).files(image)
    seed = next(seeds, None)
    while seed is not None:
        name = f"search-{secrets.token_hex(3)}"
        with tempfile.TemporaryDirectory() as folder, Subject(Path(folder), name) as cluster:
            today = conf.effective(cluster.commit(base).accepted()[1].files)
            assert cluster.guarded().state is State.LIVE, cluster.diagnostics()
            first, nodes = seed, {*cluster.nodes()}
            while seed is not None:
                rng = random.Random(seed)
                jobs = truth.any_jobs(rng, has_accounting)
                # A commit that `check` refuses is not a valid one.
                for attempt in range(100):
                    commit = generate(release, has_accounting, today, rng, seed + attempt // 5)
                    if not errors_in(cluster.commit(commit.files(image)).findings):
                        break
                # The records of earlier cases' jobs would hold it, and are no part of this case.
                if seed != first and today.partitions.keys() - commit.partitions.keys():
                    break
                try:
                    case = tried(cluster, commit.said, jobs, seed)
                except (RuntimeError, AssertionError) as cause:
                    if seed == first:
                        raise
                    print(f"Seed {seed} is tried again on a new cluster: {str(cause)[:600]}")
                    break
                yield case
                seed = next(seeds, None)
                if seed is not None and not _restore(cluster, base, nodes):
                    break


def tried(cluster: Subject, edits: list[str], jobs: truth.Jobs, seed: int = 0) -> Case:
    """For an idle cluster whose folder has the edits."""
    start, queue = time.monotonic(), truth.fill(cluster, *jobs)
    said = " ".join(edits) if queue.running else ""
    dwell = max((seconds for pattern, seconds in _DWELL.items() if re.search(pattern, said)), default=0)
    status, harm, cost = cluster.guarded(), "", ""
    if is_let_through := status.state not in _STOPPED:
        harm = _harm(cluster, status, queue, dwell)
        # A Slurm that no longer answers has been counted as harm.
        with suppress(RuntimeError, AssertionError):
            status = _after_the_watch(cluster, _WATCH_SECONDS if harm and not _BY_CLOSING.match(harm) else 0)
    if status.state is State.ROLLED_BACK:
        cost = truth.left_by_a_rollback(cluster, queue)
    if status.state in _STOPPED and not harm:
        # The rollback may be why no harm was seen, or the cause of what would be seen now.
        if is_let_through or cost:
            truth.clear(cluster)
            queue = truth.fill(cluster, *jobs)
        harm = _harm(cluster, cluster.unguarded(), queue, dwell)
    ids = sorted({each.id for each in status.findings if each.severity == "error" or each.id in _MEANT})
    seconds = round(time.monotonic() - start, 1)
    return Case(
        seed,
        edits,
        [*jobs[0], "then", *jobs[1]],
        status.state.value,
        ids,
        status.message,
        harm,
        seconds,
        cost,
    )


def _harm(cluster: Subject, given: Status, queue: truth.Queue, dwell: float) -> str:
    is_refused = (given.state is State.DEGRADED and not is_in(given)) or any(
        each.id in _REFUSED for each in errors_in(given.findings)
    )
    if is_refused:
        return f"Slurm does not take the files: {given.message[:300]}"
    try:
        return truth.harm_to(cluster, queue, dwell)
    except (RuntimeError, AssertionError) as cause:
        return f"Slurm does not answer: {str(cause).strip().splitlines()[-1][:200]}"


def _after_the_watch(cluster: Subject, seconds: float) -> Status:
    """What users' jobs have met may yet roll the commit back."""
    end = time.monotonic() + seconds
    cluster.tend(ahead=60)
    while cluster.last and cluster.last.state not in _STOPPED and time.monotonic() < end:
        cluster.tend()
        time.sleep(0.5)
    assert cluster.last
    return cluster.last


def _restore(cluster: Subject, base: dict[str, str], nodes: set[str]) -> bool:
    """Files that were simply given may have cost a node, which the next commit must not be blamed for."""
    try:
        cluster.sh("timeout 20 scancel --user=ada", check=False)
        cluster.commit(base)
        if not is_in(cluster.unguarded()):
            return False
        truth.clear(cluster)
        return nodes <= cluster.nodes().keys()
    except (RuntimeError, AssertionError):
        return False


def summary(found: Sequence[Case]) -> str:
    harmful = [each for each in found if each.harm]
    harmless = len(found) - len(harmful)
    silent, meant, wrongly, costly = (
        sum(bool(getattr(each, name)) for each in found)
        for name in ("is_silent_harm", "is_meant", "is_wrongly_stopped", "cost")
    )
    return (
        f"{len(found)} commits. {len(harmful)} did harm: {silent} in silence, {meant} by keeping jobs out "
        f"with a warning, and {costly} that cost something before they were rolled back. "
        f"Of {harmless} harmless ones, {wrongly} were stopped ({wrongly / (harmless or 1):.1%})."
    )
