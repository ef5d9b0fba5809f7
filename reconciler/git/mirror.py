"""A bare copy of one branch. It is only a cache: whatever goes wrong with it, it is made again."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import shutil
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from reconciler.findings import Trouble
from reconciler.git.history import descends_from
from reconciler.git.lineage import line_of_descent
from reconciler.git.objects import Objects
from reconciler.git.process import GitRunner
from reconciler.git.remote import Remote
from reconciler.git.signatures import Signers
from reconciler.git.tree import CommitTree
from reconciler.shell import Result

ANCESTORS = 50
_HEAD = "refs/heads/followed"
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsync=none", "-c", "gc.autoDetach=false")
_FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-auto-gc",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--update-shallow",  # The remote may itself be a shallow clone.
)


@dataclass(frozen=True)
class Commit:
    revision: str
    tree: CommitTree
    # Newest first, beginning with this commit.
    ancestors: tuple[str, ...]
    # Whether another commit is in its history, however far back.
    contains: Callable[[str], bool]
    # The commits that lead here from one of those, and whether one has the signature that is required.
    since: Callable[[str], tuple[str, ...] | None]
    is_signed: Callable[[str], bool]


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slurmcd"


class Mirror:
    def __init__(
        self, remote: Remote, cache: Path, timeout: float = 60, signers: Signers | None = None
    ) -> None:
        self.remote = remote
        self._signers = signers
        self._folder = cache.absolute() / "git" / hashlib.sha256(str(remote).encode()).hexdigest()[:16]
        self._git = GitRunner(timeout)
        self._objects = Objects(self._git)
        self._lock = threading.Lock()
        self._claim: IO[bytes] | None = None
        self._signed: set[str] = set()
        self.git_dir = self._folder / "0.git"

    def fetch(self) -> Commit:
        """The branch's head as it is now, or `Trouble`."""
        with self._lock:
            ancestors = self._update()
        head = ancestors[0]
        return Commit(
            head,
            CommitTree(self._objects, head, self._mend),
            ancestors,
            partial(descends_from, self._git, self.git_dir, head),
            partial(line_of_descent, self._git, self.git_dir, head=head),
            self._is_signed,
        )

    def verify(self, commit: Commit) -> None:
        """Raise `Trouble` if signatures are required and this commit has none that is trusted."""
        if self._signers:
            self._signers.verify(self._git, self.git_dir, commit.revision)

    def _is_signed(self, revision: str) -> bool:
        try:
            if self._signers and revision not in self._signed:
                self._signers.verify(self._git, self.git_dir, revision)
                self._signed.add(revision)
        except Trouble:
            return False
        return True

    def tidy(self) -> None:
        """Pack loose objects if there are many. Fetches leave this out, to stay quick."""
        with self._lock, contextlib.suppress(subprocess.TimeoutExpired):
            self._git.run(self.git_dir, *_SETTINGS, "gc", "--auto", "--quiet")
            self._objects.close()

    def close(self) -> None:
        """Also ends a fetch that another thread is waiting for."""
        self._git.close()
        with self._lock:
            self._objects.close()
            if self._claim:
                self._claim.close()
                self._claim = None

    def _mend(self) -> None:
        with self._lock:
            # Another thread may have mended it already, or the object may have left with a force-push.
            try:
                sound = self._git.run(self.git_dir, "fsck", "--no-dangling").code == 0
            except subprocess.TimeoutExpired:
                sound = False
            if not sound:
                shutil.rmtree(self.git_dir, ignore_errors=True)
            self._update()

    def _update(self) -> tuple[str, ...]:
        try:
            self._prepare()
            result = self._try_fetch()
            if result.code != 0:
                self._require_branch()
                # The remote is well, so the fault is ours. No one else works here, so any lock is stale.
                for stale in self.git_dir.rglob("*.lock"):
                    stale.unlink()
                result = self._try_fetch()
            if result.code != 0:
                self._create()
                result = self._try_fetch()
        except subprocess.TimeoutExpired:
            raise Trouble(
                f"The repository {self.remote.url} did not answer within {self._git.timeout:g} s.",
                "Check the network, or raise --git-timeout.",
            ) from None
        except OSError as error:
            raise Trouble(
                f"Can't use {error.filename or self._folder}: {error.strerror}.",
                "Check its permissions, or choose another cache folder with --cache.",
            ) from None
        if result.code != 0:
            raise self._unreadable(result)
        return tuple(result.out.split())

    def _try_fetch(self) -> Result:
        refspec = f"+refs/heads/{self.remote.branch}:{_HEAD}"
        fetched = self._ask_remote(self.git_dir, *_FETCH, "--", self.remote.url, refspec)
        if fetched.code != 0:
            return fetched
        return self._git.run(self.git_dir, "rev-list", f"--max-count={ANCESTORS}", _HEAD, "--")

    def _require_branch(self) -> None:
        ref = f"refs/heads/{self.remote.branch}"
        result = self._ask_remote(Path(os.devnull), "ls-remote", "--heads", "--", self.remote.url)
        if result.code != 0:
            raise self._unreadable(result)
        refs = [line.partition("\t")[2] for line in result.out.splitlines()]
        if ref not in refs:
            others = ", ".join(other.removeprefix("refs/heads/") for other in refs[:5])
            raise Trouble(
                f"The repository {self.remote.url} has no branch {self.remote.branch}.",
                f"Push it, or choose another with --branch: {others}." if others else "Push a commit to it.",
            )

    def _ask_remote(self, git_dir: Path, *args: str) -> Result:
        options, env = self.remote.access()
        return self._git.run(git_dir, *_SETTINGS, *options, *args, env=env)

    def _unreadable(self, result: Result) -> Trouble:
        lines = [line.strip() for line in self.remote.redact(result.err).splitlines()]
        causes = [line for line in lines if line and not line.startswith(("@", "Warning:", "warning:"))]
        # What follows git's first "fatal" is general advice; ssh's own reason comes just before it.
        end = next((i for i, line in enumerate(causes) if line.startswith("fatal:")), len(causes) - 1)
        cause = " ".join(line.removeprefix("fatal: ") for line in causes[max(end - 1, 0) : end + 1])
        if cause.endswith(":"):
            cause += " " + " ".join(causes[end + 1 : end + 2])
        return Trouble(
            f"Can't fetch from {self.remote.url}: {cause[:400].rstrip('.') or 'git was stopped'}.",
            "Check the address given to --repo, the network and the credentials.",
        )

    def _prepare(self) -> None:
        if not self._still_claimed():
            self._claim_a_copy()
        if not (self.git_dir / "HEAD").exists():
            self._create()

    def _still_claimed(self) -> bool:
        return self._claim is not None and os.fstat(self._claim.fileno()).st_nlink > 0

    def _claim_a_copy(self) -> None:
        """Each daemon on a machine holds a numbered copy while it runs, so none waits for another."""
        if self._claim:
            self._claim.close()
            self._claim = None
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for number in itertools.count():
            claim = (self._folder / f"{number}.claim").open("ab")
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                claim.close()
                continue
            self._claim, self.git_dir = claim, self._folder / f"{number}.git"
            self._objects.reopen(self.git_dir)
            return

    def _create(self) -> None:
        shutil.rmtree(self.git_dir, ignore_errors=True)
        self.git_dir.mkdir()
        self._git.run(self.git_dir, "init", "--quiet", "--bare", "--template=")
        self._objects.reopen(self.git_dir)
