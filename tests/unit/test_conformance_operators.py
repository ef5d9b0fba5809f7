"""Naming an operator for the suite, and what its offers decide."""

from pathlib import Path

import pytest

from conformance.operators import BUILT_IN, Need, operator_named
from conformance.reporting.model import read_report
from conformance.suite.catalogue import catalogue
from conformance.suite.runner import without_trying
from reconciler.findings import Trouble

VENDORS = """
from conformance.operators import Need, Operator

class Acme(Operator):
    offers = {Need.VALUES}

    def provide(self, cluster, workers):
        pass

class Unfinished(Operator):
    pass
"""


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    (tmp_path / "acme_operator.py").write_text(VENDORS)
    monkeypatch.syspath_prepend(tmp_path)


def unsupported(name):
    results = (without_trying(each, "26.05", True, operator_named(name).offers) for each in catalogue())
    return {each.id: each.reason for each in results if each}


def test_a_check_has_its_own_needs_and_its_scenarios():
    needs = {each.id: each.needs for each in catalogue()}

    assert needs["accounting-survives-losing-pods"] == {Need.VALUES, Need.DATABASE}
    assert needs["fallback-unknown-key"] == set()


def test_a_check_is_unsupported_for_just_what_the_operator_lacks(vendor):
    lacking = unsupported("acme_operator:Acme")

    assert lacking["accounting-survives-losing-pods"] == "Needs a database that slurmcd runs."
    assert "topology-tree-placement" not in lacking
    assert "topology-tree-placement" in unsupported("managed")
    assert unsupported("native") == {}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("slinki", "No module named"),
        ("", "invalid format"),
        ("os:getcwd", "is no operator"),
        ("acme_operator:Absent", "has no attribute"),
        ("acme_operator:Unfinished", "provide"),
    ],
)
def test_a_name_of_no_operator_is_refused_with_its_cause(vendor, name, cause):
    with pytest.raises(Trouble, match=cause) as raised:
        operator_named(name)

    assert all(each in raised.value.fix for each in BUILT_IN)


def test_the_report_in_the_docs_is_one_that_compare_can_read():
    [run] = read_report(Path(__file__).parents[2] / "docs/conformance-slinky-1.2.1.json").runs

    assert run.title.endswith(", Slinky 1.2.1")
    assert {each.id for each in run.results} <= {each.id for each in catalogue()}
