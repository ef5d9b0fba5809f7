import contextlib
import gc
import shutil
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reconciler.findings import Trouble
from reconciler.git import objects
from reconciler.git.local import RefWatcher
from reconciler.git.mirror import Mirror
from reconciler.git.remote import Remote
from tests.support.repository import Repository, git
from tests.support.waiting import eventually


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def follow(tmp_path):
    with contextlib.ExitStack() as stack:

        def follow(url, branch="main", **options):
            mirror = Mirror(Remote.parse(str(url), branch), tmp_path / "cache", **options)
            return stack.enter_context(contextlib.closing(mirror))

        yield follow


def processes_naming(text):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if str(text).encode() in command.read_bytes():
                found.append(command.parent.name)
    return found


def test_the_tip_comes_with_its_ancestors_newest_first(repo, follow):
    first, second = repo.push({"a": "1"}), repo.push({"a": "2"})
    commit = follow(repo.url).fetch()
    assert (commit.revision, commit.ancestors, commit.tree.read("a")) == (second, (second, first), b"2")


@pytest.mark.parametrize("address", ["{work}", "{work}/.git", "file://{bare}", "{bare}/", "fleet.git"])
def test_a_local_repository_is_followed_however_it_is_named(repo, follow, address, monkeypatch):
    monkeypatch.chdir(repo.bare.parent)
    revision = repo.push()
    assert follow(address.format(work=repo.work, bare=repo.bare)).fetch().revision == revision


def test_a_shallow_clone_is_followed(repo, follow, tmp_path):
    repo.push()
    revision = repo.push()
    git(tmp_path, "clone", "--depth=1", f"file://{repo.bare}", "shallow")
    assert follow(tmp_path / "shallow").fetch().revision == revision


def test_a_force_push_is_followed_also_to_an_older_commit(repo, follow):
    mirror = follow(repo.url)
    first = repo.push({"a": "1"})
    repo.push({"a": "2"})
    mirror.fetch()
    rewritten = repo.push({"a": "3"}, "--amend")
    assert mirror.fetch().revision == rewritten
    repo.force_push(first)
    assert mirror.fetch().tree.read("a") == b"1"


def test_packed_refs_are_followed(repo, follow):
    mirror = follow(repo.url)
    for _ in range(2):
        revision = repo.push()
        git(repo.bare, "pack-refs", "--all")
        assert mirror.fetch().revision == revision
        git(mirror.git_dir, "pack-refs", "--all")


def overwrite(pattern, data):
    def damage(git_dir):
        files = [file for file in git_dir.glob(pattern) if file.is_file()]
        assert files
        for file in files:
            file.unlink()
            file.write_bytes(data)

    return damage


DAMAGE = {
    "stale lock": lambda git_dir: (git_dir / "refs/heads/followed.lock").touch(),
    "deleted mirror": shutil.rmtree,
    "deleted cache": lambda git_dir: shutil.rmtree(git_dir.parents[2]),
    "no objects folder": lambda git_dir: shutil.rmtree(git_dir / "objects"),
    "empty objects": overwrite("objects/*/*", b""),
    "garbled objects": overwrite("objects/*/*", b"garbage"),
    "empty HEAD": overwrite("HEAD", b""),
    "garbled config": overwrite("config", b"[[["),
    "garbled ref": overwrite("refs/heads/*", b"\0\0\0"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_recovers_at_the_next_fetch(repo, follow, damage):
    repo.push({"old": "kept"})
    mirror = follow(repo.url)
    mirror.fetch()
    damage(mirror.git_dir)
    revision = repo.push({"new": "added"})
    commit = mirror.fetch()
    assert (commit.revision, commit.tree.read("old"), commit.tree.read("new")) == (
        revision,
        b"kept",
        b"added",
    )


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_cache_damaged_after_the_fetch_recovers_as_it_is_read(repo, follow, damage):
    repo.push({"a": "1"})
    mirror = follow(repo.url)
    tree = mirror.fetch().tree
    damage(mirror.git_dir)
    assert tree.read("a") == b"1"


def test_a_lost_cache_and_a_lost_remote_never_look_like_an_empty_repository(repo, follow):
    repo.push({"clusters/a/cluster.yaml": ""})
    mirror = follow(repo.url)
    tree = mirror.fetch().tree
    shutil.rmtree(mirror.git_dir)
    shutil.rmtree(repo.bare)
    for look in (tree.walk, tree.fingerprint, tree.read):
        with pytest.raises(Trouble, match="Can't fetch"):
            look("clusters")


def test_an_unreachable_remote_leaves_the_last_commit_readable(repo, follow):
    repo.push({"a": "1"})
    mirror = follow(repo.url)
    tree = mirror.fetch().tree
    shutil.rmtree(repo.bare)
    with pytest.raises(Trouble, match=r"Can't fetch from .*does not appear to be a git repository\.$"):
        mirror.fetch()
    assert tree.read("a") == b"1"


def test_a_missing_branch_is_named_with_those_that_exist(repo, follow):
    repo.push()
    repo.git("push", repo.url, "HEAD:refs/tags/master")
    with pytest.raises(Trouble, match="has no branch master") as caught:
        follow(repo.url, "master").fetch()
    assert caught.value.fix.endswith("--branch: main.")


@pytest.mark.parametrize("branch", ["", "-x", "a b", "a:b", "*", "a..b", "a\n"])
def test_a_bad_branch_name_is_refused(branch):
    with pytest.raises(Trouble, match="not a valid branch"):
        Remote.parse("/srv/fleet.git", branch)


def test_a_cache_that_is_not_a_folder_is_one_message(repo, follow, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(Trouble, match="Not a directory"):
        follow(repo.url).fetch()


@pytest.mark.parametrize("scheme", ["http", "git"])
def test_a_remote_that_says_nothing_times_out_and_leaves_no_child(follow, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/fleet.git"
        with pytest.raises(Trouble, match=r"did not answer within 0\.5 s"):
            follow(url, timeout=0.5).fetch()
        eventually(lambda: not processes_naming(url))


def test_closing_ends_a_fetch_that_hangs(follow):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/fleet.git"
        mirror = follow(url, timeout=600)
        fetch = pool.submit(mirror.fetch)
        with silent.accept()[0]:
            mirror.close()
            assert isinstance(fetch.exception(60), Trouble)
            eventually(lambda: not processes_naming(url))


def test_two_daemons_share_a_cache_folder_and_a_later_one_reuses_a_copy(repo, follow):
    mirrors = [follow(repo.url), follow(repo.url)]
    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            revision = repo.push()
            assert [commit.revision for commit in pool.map(Mirror.fetch, mirrors)] == [revision] * 2
    assert mirrors[0].git_dir != mirrors[1].git_dir
    mirrors[0].close()
    later = follow(repo.url)
    later.fetch()
    assert later.git_dir == mirrors[0].git_dir


def test_processes_descriptors_and_memory_stay_flat_over_1000_commits(repo, follow, monkeypatch):
    monkeypatch.setattr(objects, "CACHE_BYTES", 50_000)
    history = "".join(
        f"commit refs/heads/all\ncommitter t <t@example.com> {n} +0000\ndata 0\n"
        f"M 644 inline c/a\ndata 1000\n{n:1000}\n"
        for n in range(1000)
    )
    git(repo.bare, "fast-import", stdin=history)
    revisions = git(repo.bare, "rev-list", "--reverse", "all").split()
    git(repo.bare, "update-ref", "refs/heads/main", "all")
    mirror = follow(repo.url)

    def usage(numbers):
        for n in numbers:
            (repo.bare / "refs/heads/main").write_text(revisions[n] + "\n")
            assert int(mirror.fetch().tree.read("c/a")) == n
        gc.collect()
        descriptors = len(list(Path("/proc/self/fd").iterdir()))
        return descriptors, len(processes_naming(mirror.git_dir)), tracemalloc.get_traced_memory()[0]

    usage([999])
    tracemalloc.start()
    try:
        before, after = usage(range(100)), usage(range(100, 1000))
    finally:
        tracemalloc.stop()
    assert after[0] <= before[0]
    assert after[1] == 1
    assert after[2] < before[2] + 200_000


@pytest.fixture
def watch():
    with contextlib.ExitStack() as stack:

        def watch(folder, branch="main"):
            woken = threading.Event()
            watcher = stack.enter_context(contextlib.closing(RefWatcher(folder, branch, woken.set)))
            watcher.ensure()
            return watcher, woken

        yield watch


def test_a_push_to_a_bare_repository_wakes_the_watcher(repo, watch):
    _, woken = watch(repo.bare)
    repo.push()
    assert woken.wait(60)


def test_a_commit_wakes_the_watcher_of_a_checkout_and_of_its_worktree(repo, watch, tmp_path):
    repo.commit()
    repo.git("worktree", "add", "-b", "env/prod", tmp_path / "prod")
    (_, main), (_, prod) = watch(repo.work), watch(tmp_path / "prod", "env/prod")
    git(tmp_path / "prod", "commit", "--allow-empty", "--message=x")
    assert prod.wait(60)
    assert not main.is_set()
    repo.commit()
    assert main.wait(60)


def test_our_own_reads_wake_nothing(repo, follow, watch):
    repo.push({"a": "1"})
    (_, woken), (_, marker) = watch(repo.bare), watch(repo.bare, "marker")
    follow(repo.url).fetch().tree.read("a")
    git(repo.bare, "branch", "marker", "main")
    assert marker.wait(60)
    assert not woken.is_set()


def test_a_repository_made_anew_is_watched_again(repo, watch):
    watcher, woken = watch(repo.bare)
    repo.bare.rename(repo.bare.with_name("old"))
    git(repo.work, "init", "--bare", repo.bare)
    watcher.ensure()
    repo.push()
    assert woken.wait(60)
