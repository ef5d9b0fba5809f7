import os

import pytest

from reconciler.findings import Refusal
from reconciler.spec.folder import FolderTree
from reconciler.spec.locate import locate
from reconciler.spec.tree import TreeError
from tests.support.files import write_files


@pytest.fixture
def root(tmp_path):
    files = {
        "outside/secret": "x",
        "repo/.git/config": "x",
        "repo/common/job_submit.lua": "-- lua",
        "repo/clusters/base.yaml": "slurmConfig: {KillWait: 5}",
        "repo/clusters/a/cluster.yaml": "values: ../base.yaml",
        "repo/clusters/b/cluster.yaml": "",
    }
    write_files(tmp_path, files)
    return tmp_path / "repo"


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("path", "folders", "file"),
    [
        ("", ("clusters/a", "clusters/b"), None),
        ("clusters", ("clusters/a", "clusters/b"), None),
        ("clusters/a", ("clusters/a",), None),
        ("clusters/b/../a/cluster.yaml", ("clusters/a",), None),
        ("clusters/base.yaml", (), "clusters/base.yaml"),
    ],
)
def test_a_path_means_clusters_or_a_file_from_the_repositorys_root(root, in_git, path, folders, file):
    if not in_git:
        (root / ".git").rename(root / "was-git")
    found = locate(root / path)
    assert (found.tree.root, found.folders, found.file) == (root.resolve(), folders, file)
    assert found.load()[0].values.at("slurmConfig.KillWait").origin.file == "clusters/base.yaml"


def test_a_lone_cluster_folder_reaches_its_parent(root):
    moved = (root / "clusters").rename(root.parent / "sites")
    assert locate(moved / "a").load()[0].values.at("slurmConfig.KillWait").text == "5"


@pytest.mark.parametrize(("path", "id"), [("gone", "unreadable-file"), ("common", "no-clusters")])
def test_a_path_with_no_spec_is_refused(root, path, id):
    with pytest.raises(Refusal) as refusal:
        locate(root / path)
    assert refusal.value.findings[0].id == id


@pytest.mark.parametrize("path", ["../outside/secret", "out/secret", "leak", ".git/config"])
def test_nothing_outside_the_root_is_read(root, path):
    (root / "out").symlink_to("../outside")
    (root / "leak").symlink_to(root.parent / "outside/secret")
    with pytest.raises(TreeError, match="outside the repository"):
        FolderTree(root).read(path)
    assert FolderTree(root).walk("out") == []


def test_links_that_stay_inside_work(root):
    (root / "clusters/b/files").symlink_to("../../common")
    assert locate(root / "clusters/b").load()[0].files["job_submit.lua"].text == "-- lua"


@pytest.mark.parametrize("name", ["files", "values.yaml", "extra.conf"])
@pytest.mark.parametrize("target", ["../../../outside", "gone"])
def test_a_bad_link_in_place_of_a_default_file_is_refused(root, name, target):
    (root / "clusters/b" / name).symlink_to(target)
    with pytest.raises(Refusal, match=f"clusters/b/{name}"):
        locate(root / "clusters/b").load()


def test_loops_and_pipes_are_refused_without_hanging(root):
    files = root / "clusters/b/files"
    files.mkdir()
    (files / "self").symlink_to("self")
    (files / "here").symlink_to(".")
    os.mkfifo(files / "pipe")
    with pytest.raises(Refusal) as refusal:
        locate(root / "clusters/b").load()
    assert {each.file.rpartition("/")[2] for each in refusal.value.findings} == {"self", "here", "pipe"}


def test_a_fingerprint_follows_the_content(root):
    tree = FolderTree(root)
    before = [tree.fingerprint(f"clusters/{name}") for name in "ab"]
    (root / "clusters/b/cluster.yaml").write_text("#")
    (root / "empty").mkdir()
    assert tree.fingerprint("clusters/a") == before[0]
    assert tree.fingerprint("clusters/b") != before[1]
    assert tree.fingerprint("gone") is tree.fingerprint("empty") is None
