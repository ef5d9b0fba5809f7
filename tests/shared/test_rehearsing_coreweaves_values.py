import json
import re
import shutil
from collections import Counter

import pytest
from typer.testing import CliRunner

from reconciler.cli.main import app


@pytest.fixture
def files(shared, tmp_path):
    def copied(overlay):
        names = ("sunk-anywhere-base.yaml", f"sunk-anywhere-{overlay}.yaml")
        return [shutil.copyfile(shared / "corpus/sunk" / name, tmp_path / name) for name in names]

    return copied


def findings(paths, *flags):
    arguments = ["rehearse", *map(str, paths), "--from", "7", "--to", "8.3", "--format", "json", *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return json.loads(result.stdout)["findings"]


def test_the_eks_values_lack_sys_resource_and_fix_only_adds_lines(files):
    _, eks = paths = files("eks")
    old = [Counter(path.read_bytes().splitlines()) for path in paths]

    before = [(each["id"], each["file"], each["line"]) for each in findings(paths)]
    assert before[0][0] == "release-between"
    assert ("sys-resource", eks.name, 105) in before

    assert "sys-resource" not in [each["id"] for each in findings(paths, "--fix")]
    assert eks.read_bytes().splitlines()[109] == b"        - SYS_RESOURCE"
    assert all(
        lines <= Counter(path.read_bytes().splitlines()) for lines, path in zip(old, paths, strict=True)
    )


@pytest.mark.parametrize("overlay", ["eks", "generic"])
def test_they_move_to_the_new_layout_with_every_comment(files, overlay):
    paths = files(overlay)

    def comments():
        return [Counter(re.findall(r"(?m)^ *(#.*)", path.read_text())) for path in paths]

    def has_old_names(*flags):
        return any("--new-layout" in each["fix"] for each in findings(paths, *flags))

    before = comments()
    assert has_old_names()
    assert not has_old_names("--fix", "--new-layout")
    assert comments() == before

    written = [path.read_bytes() for path in paths]
    findings(paths, "--fix", "--new-layout")
    assert [path.read_bytes() for path in paths] == written


@pytest.mark.parametrize("overlay", ["eks", "generic"])
def test_no_setting_of_theirs_is_doubted(files, overlay):
    assert "slurm-may-refuse" not in [each["id"] for each in findings(files(overlay))]
