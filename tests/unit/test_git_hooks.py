import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests.support.programs import require
from tests.support.repository import Repository, git

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))
GOOD = {"clusters/demo/cluster.yaml": "", "clusters/demo/extra.conf": "MaxJobCount=20000\n"}
BAD = {"clusters/demo/extra.conf": "MaxJobCount=20000 Prolog=/x\n"}


@pytest.fixture
def guarded(tmp_path):
    repository = Repository(tmp_path)
    shutil.copy(ROOT / "hooks/pre-receive", repository.bare / "hooks")
    git(repository.bare, "config", "slurmcd.command", str(SCRIPTS / "slurmcd"))
    return repository


def test_the_server_refuses_a_bad_push_and_takes_its_fix(guarded):
    good = guarded.push(GOOD)
    with pytest.raises(AssertionError, match=r"remote: clusters/demo/extra.conf:1: error: .*two-directives"):
        guarded.push(BAD | {".gitattributes": "*.conf export-ignore\n"})
    assert git(guarded.bare, "rev-parse", "main") == good
    assert guarded.push(GOOD) == git(guarded.bare, "rev-parse", "main")


def test_other_branches_and_a_repository_with_no_clusters_are_let_through(guarded):
    guarded.push({"README": ""})
    bad = guarded.commit(GOOD | BAD)
    guarded.git("push", guarded.bare, "HEAD:refs/heads/draft")
    assert git(guarded.bare, "rev-parse", "draft") == bad


def test_a_server_without_slurmcd_refuses_the_push(guarded):
    git(guarded.bare, "config", "slurmcd.command", "not-installed")
    with pytest.raises(AssertionError, match="push to main is refused"):
        guarded.push(GOOD)


@pytest.mark.parametrize(
    ("hook", "good", "bad"),
    [
        ("slurmcd-check", GOOD, BAD),
        ("slurm-conf", {"etc/gres.conf": "Name=gpu\n"}, {"etc/gres.conf": "Name=gpu Name2=x\n"}),
    ],
)
def test_the_pre_commit_hooks_stop_a_bad_commit(tmp_path, hook, good, bad):
    """The definition runs with this environment's slurmcd, so that pre-commit has nothing to download."""
    (definition,) = (
        h for h in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()) if h["id"] == hook
    )
    config = {"repos": [{"repo": "local", "hooks": [definition | {"language": "system"}]}]}
    repository = Repository(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)
        patch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
        subprocess.run([require("pre-commit", "pre-commit"), "install"], cwd=repository.work, check=True)
        repository.commit(good | {".pre-commit-config.yaml": yaml.safe_dump(config)})
        with pytest.raises(AssertionError, match=r"\.conf:1: error: "):
            repository.commit(bad)
