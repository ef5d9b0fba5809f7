"""Importing a live Controller, behind the stand-in operator."""

import pytest

from fixtures.stand_in_operator import crds
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.shells import Shells
from reconciler.spec.locate import locate
from reconciler.sync.diff import Diff, diff_of
from tests.support.importing import run_import
from tests.support.operated import extra_conf, provision, set_extra_conf

BY_HAND = "# For long jobs.\nkillwait=45\nMinJobAge=600\nKillWait=50\n"


@pytest.fixture
def edit(kube, name):
    crds.install(kube)
    ref, operator = provision(kube, name), StandInOperator(kube, name, "1.0")

    def prepend(text):
        operator.reconcile()
        set_extra_conf(kube, ref, text + extra_conf(kube, ref))
        operator.reconcile()

    return prepend


def test_diff_is_empty_straight_after_an_import(edit, name, tmp_path):
    edit(BY_HAND)
    result = run_import(tmp_path, "--namespace", name)
    assert result.written["extra.conf"] == BY_HAND
    assert diff_of(Clients(), Shells(), result.candidate, locate(result.folder).tree) == Diff(
        result.candidate.name
    )


def test_a_password_stays_in_the_controller(edit, name, tmp_path):
    edit(f"{BY_HAND}JobCompPass=hunter2\n")
    result = run_import(tmp_path, "--namespace", name)
    assert "hunter2" not in f"{result.said}{result.written}"
    assert "JobCompPass holds a password" in result.said


def test_a_wrong_name_is_answered_with_the_right_ones(edit, name, tmp_path):
    with pytest.raises(Trouble, match=r"has the Controllers \S+, and not nope"):
        run_import(tmp_path, "--namespace", name, "--controller", "nope")
