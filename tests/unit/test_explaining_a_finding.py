import json
import re

import pytest
from typer.testing import CliRunner

from reconciler.catalogue.entries import entries
from reconciler.catalogue.page import page
from reconciler.cli.explain_finding import explain_finding
from reconciler.cli.main import app
from reconciler.findings import Trouble
from tests.support.files import write_files


def run(*arguments):
    return CliRunner().invoke(app, [*arguments], catch_exceptions=False)


def test_every_row_of_the_page_is_explained_with_pages_that_exist(capsys, pytestconfig):
    assert [*entries()] == re.findall(r"(?m)^\| `([^`]+)` \|", page())
    for id in entries():
        explain_finding(id, "json")
        found = json.loads(capsys.readouterr().out)["finding"]
        assert found["text"]["What to do"], id
        assert "](" not in "".join(found["text"].values())
        assert all((pytestconfig.rootpath / each.partition("#")[0]).exists() for each in found["pages"]), id


@pytest.mark.parametrize("typed", ["repeated-key", "[repeated-key]", "Repeated-Key"])
def test_a_warning_comes_with_the_way_to_silence_it(typed):
    text = run("explain", typed).stdout
    assert text.startswith("repeated-key: warning")
    assert "`# slurmcd: ignore repeated-key`" in text


def test_a_hold_cannot_be_silenced():
    text = run("explain", "partition-in-use").stdout
    assert "MinJobAge" in text
    assert "slurmcd: ignore" not in text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("two-directive", "two-directives"),
        ("two_directives", "two-directives"),
        ("in-use", "partition-in-use"),
        ("prod", "NAME KEY"),
    ],
)
def test_an_unknown_id_gets_the_nearest(typed, meant):
    with pytest.raises(Trouble, match="No finding has the id") as trouble:
        run("explain", typed)
    assert meant in trouble.value.fix


def test_check_points_to_it_once_and_only_if_it_has_findings(tmp_path):
    write_files(tmp_path, {"a.conf": "MaxJobCount=020000\nMaxArraySize=010\n", "b.conf": "KillWait=30\n"})
    assert run("check", str(tmp_path / "a.conf")).output.count("slurmcd explain surprising-number") == 1
    assert "explain" not in run("check", str(tmp_path / "b.conf")).output
