import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler.git.mirror import Mirror
from reconciler.git.remote import Remote
from reconciler.spec.inputs import Inputs
from reconciler.spec.tree import MAX_FILE_BYTES, TreeError
from tests.support.repository import Repository, git


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def mirror(repo, tmp_path):
    with contextlib.closing(Mirror(Remote.parse(repo.url, "main"), tmp_path / "cache")) as mirror:
        yield mirror


@pytest.fixture
def tree_of(repo, mirror):
    def tree_of(files, links=None):
        for name, target in (links or {}).items():
            (repo.work / name).parent.mkdir(parents=True, exist_ok=True)
            (repo.work / name).symlink_to(target)
        repo.push(files)
        return mirror.fetch().tree

    return tree_of


def test_files_come_back_byte_for_byte_whatever_their_names(tree_of):
    files = {
        "c/a b.conf": b"\xef\xbb\xbfA=1\r\n",
        "c/é\n.sh": bytes(range(256)),
        "c/d/empty": b"",
        "c-x": b"\n",
    }
    tree = tree_of(files)
    assert {path: tree.read(path) for path in tree.walk("")} == files
    assert tree.walk("./c/") == ["c/a b.conf", "c/d/empty", "c/é\n.sh"]


def test_what_is_missing_is_told_from_what_is_a_folder(tree_of):
    tree = tree_of({"c/a": "1"})
    assert (tree.walk("gone"), tree.walk("c/a"), tree.fingerprint("gone")) == ([], [], None)
    for path, reason in [("gone", "does not exist"), ("c/a/b", "does not exist"), ("c", "is a folder")]:
        with pytest.raises(TreeError, match=reason):
            tree.read(path)


def test_links_that_stay_inside_are_followed(tree_of):
    tree = tree_of(
        {"common/base.yaml": "base", "common/scripts/x.sh": "x"},
        {"c/values.yaml": "../common/base.yaml", "c/files": "../common/scripts", "c/self": "."},
    )
    assert tree.walk("c") == ["c/files/x.sh", "c/values.yaml"]
    assert [tree.read(path) for path in ("c/values.yaml", "c/files/x.sh", "c/../common/base.yaml")] == [
        b"base",
        b"x",
        b"base",
    ]


@pytest.mark.parametrize(
    "path", ["c/absolute", "c/up", "c/chained", "c/out/outside", "../outside", "{outside}"]
)
def test_links_and_paths_that_leave_are_refused(tree_of, tmp_path, path):
    outside = tmp_path / "outside"
    outside.write_text("private")
    tree = tree_of({}, {"c/absolute": outside, "c/up": "../../outside", "c/chained": "up", "c/out": "../.."})
    assert tree.walk("c") == ["c/absolute", "c/chained", "c/out", "c/up"]
    with pytest.raises(TreeError, match="outside the repository"):
        tree.read(path.format(outside=outside))


def test_a_loop_of_links_is_refused(tree_of):
    with pytest.raises(TreeError, match="loop of links"):
        tree_of({}, {"a": "b", "b": "a"}).read("a")


def test_a_submodule_is_named(repo, tree_of):
    (repo.work / "vendor/charts").mkdir(parents=True)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/charts")
    tree = tree_of({})
    with pytest.raises(TreeError, match="submodule vendor/charts"):
        tree.read("vendor/charts/values.yaml")


def test_a_git_lfs_pointer_is_not_taken_for_the_file(tree_of):
    tree = tree_of({"a.so": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"})
    with pytest.raises(TreeError, match="Git LFS"):
        tree.read("a.so")


def test_a_file_past_the_limit_is_refused_and_the_next_is_read(tree_of):
    tree = tree_of({"fits": bytes(MAX_FILE_BYTES), "huge": bytes(MAX_FILE_BYTES + 1)})
    with pytest.raises(TreeError, match="larger than"):
        tree.read("huge")
    assert len(tree.read("fits")) == MAX_FILE_BYTES


def test_a_small_commit_that_unfolds_into_a_billion_files_is_refused(repo, mirror):
    entry = f"100644 blob {git(repo.work, 'hash-object', '-w', '--stdin', stdin='x')}"
    for _ in range(9):
        folder = git(repo.work, "mktree", stdin="".join(f"{entry}\t{n}\n" for n in range(10)))
        entry = f"040000 tree {folder}"
    repo.force_push(repo.git("commit-tree", "-m", "x", folder))
    with pytest.raises(TreeError, match="holds more than"):
        mirror.fetch().tree.walk("")


def test_a_fingerprint_changes_with_the_folder_and_with_what_its_links_point_at(tree_of):
    before = tree_of({"a/x": "1", "b/x": "1", "c/x": "1", "base": "1"}, {"b/values.yaml": "../base"})
    after = tree_of({"a/x": "2", "base": "2"})
    paths = ["a", "a/x", "b", "b/x", "b/values.yaml", "c"]
    changed = [path for path in paths if before.fingerprint(path) != after.fingerprint(path)]
    assert changed == ["a", "a/x", "b", "b/values.yaml"]


def test_many_threads_read_at_once(tree_of):
    files = {f"c{n}/values.yaml": str(n).encode() * 3000 for n in range(200)}
    tree = tree_of(files)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tree.read, files)) == list(files.values())


@pytest.mark.parametrize(
    ("changed", "differs"),
    [("c/x", True), ("c/new", True), ("linked", True), ("c-shared", True), ("d/x", False)],
)
def test_a_commit_concerns_a_pass_only_if_it_changes_what_that_read(tree_of, changed, differs):
    inputs = Inputs(tree_of(dict.fromkeys(["c/x", "d/x", "linked", "c-shared"], "1"), {"c/l": "../linked"}))
    inputs.walk("c")
    assert [inputs.read(path) for path in ("c/x", "c/l", "c/../c-shared")] == [b"1"] * 3
    assert inputs.differ_in(tree_of({changed: "2"})) == differs
