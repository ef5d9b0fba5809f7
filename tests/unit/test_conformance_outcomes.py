"""The runner tells the five outcomes apart, on checks written for the purpose and run by real pytest."""

import runpy

import pytest

from conformance.suite.check import check_of, must_fail
from conformance.suite.runner import run_checks, without_trying
from conformance.suite.settings import Settings

SOURCE = """
import os
import pytest
from conformance.suite.check import Unsupported, check, skip

class Talker:
    def diagnostics(self):
        return "the daemon's last words"

@pytest.fixture
def talker():
    return Talker()

@pytest.fixture
def unready():
    assert False, "no subject"

@pytest.fixture
def untidy():
    yield
    raise OSError("left behind")

@check("x-passes", "It MUST.", since="25.05", disruptive=True)
def passes(): pass

@check("x-fails", "It MUST.")
def fails(talker): assert 1 + 1 == 3

@check("x-breaks", "It MUST.")
def breaks(): {}["key"]

@check("x-unready", "It MUST.")
def is_unready(unready): pass

@check("x-untidy", "It MUST.")
def is_untidy(untidy): pass

@check("x-skips", "It MUST.")
def skips(): skip("no room")

@check("x-lacks", "It MUST.")
def lacks(): raise Unsupported("no plugin")

@check("x-crashes", "It MUST.")
def crashes(): os._exit(9)

@check("x-unchosen", "It MUST.")
def unchosen(): pass
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("checks")
    (made / "behaviour.py").write_text(SOURCE)
    return made


@pytest.fixture(scope="module")
def checks(folder):
    found = filter(None, map(check_of, runpy.run_path(folder / "behaviour.py").values()))
    return {each.id: each for each in found if each.id != "x-unchosen"}


@pytest.fixture(scope="module")
def results(folder, checks, tmp_path_factory):
    settings = Settings(
        prefix="cf",
        image="none",
        release="26.05",
        profile="default",
        in_lab=True,
        without=[],
        checks=list(checks),
        results=tmp_path_factory.mktemp("results"),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-k nothing")
        return {each.id: each for each in run_checks(list(checks.values()), settings, folder)}


def test_only_a_broken_assertion_in_the_check_itself_is_a_failure(results):
    assert {id: each.outcome for id, each in results.items()} == {
        "x-passes": "passed",
        "x-fails": "failed",
        "x-breaks": "error",
        "x-unready": "error",
        "x-untidy": "error",
        "x-crashes": "error",
        "x-skips": "skipped",
        "x-lacks": "unsupported",
    }


def test_whatever_did_not_pass_says_why(results):
    assert results["x-fails"].reason == "assert (1 + 1) == 3"
    assert results["x-breaks"].reason == "KeyError in call: 'key'"
    assert (results["x-skips"].reason, results["x-lacks"].reason) == ("no room", "no plugin")


def test_a_failure_carries_its_subjects_logs(results):
    assert "the daemon's last words" in results["x-fails"].log
    assert results["x-passes"].log == ""


def test_an_old_release_is_unsupported_and_a_disruptive_check_skipped_without_trying(checks):
    check = checks["x-passes"]
    assert without_trying(check, "24.11", disruptive=False).outcome == "unsupported"
    assert without_trying(check, "25.05", disruptive=False).outcome == "skipped"
    assert without_trying(check, "25.05", disruptive=True) is None


def test_a_control_passes_on_the_failure_that_it_names():
    with must_fail("has gone"):
        raise AssertionError("The srun has gone.")


def test_a_control_fails_if_the_assertion_holds():
    with pytest.raises(AssertionError, match="should have failed with 'has gone'"), must_fail("has gone"):
        pass


@pytest.mark.parametrize(
    "other",
    [
        AssertionError("No job."),
        AssertionError("No job.\nlog: it has gone"),
        RuntimeError("The pod has gone."),
    ],
)
def test_a_control_does_not_pass_on_any_other_failure(other):
    with pytest.raises(type(other)) as raised, must_fail("has gone"):
        raise other
    assert raised.value is other
