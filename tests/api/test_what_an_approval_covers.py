"""All of a commit's holds are shown together, and an approval covers those and no others."""

import pytest

from fixtures.stand_in_operator import crds, crusoe
from fixtures.stand_in_operator.loop import StandInOperator
from tests.support.answers import found, ids_in
from tests.support.charts import in_folder, template
from tests.support.operated import extra_conf, provision, set_extra_conf
from tests.support.released import TODAY
from tests.support.sources import chart, first_state, status
from tests.support.sources import source as source
from tests.support.waiting import eventually

CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
BY_HAND = f"KillWait=45\n{crusoe.block()}"


def approve(name, revision, *options):
    return TODAY.slurmcd("approve", name, "--revision", revision, *options)


def test_status_diff_and_approve_show_a_new_target_with_all_else_that_it_costs(source, name):
    source.deploy(chart(name, 1, template("PersistentVolumeClaim", "data", CLAIM)))
    revision = source.push(in_folder(name, {"cluster.yaml": "target: native\n"}))
    every_hold = {"target-changed", "volume-removed", "render-shrank"}

    foreseen = TODAY.slurmcd("diff", str(source.work))
    source.once("--no-preflight")

    assert found(status(name)).keys() == every_hold
    assert (foreseen.returncode, ids_in(foreseen.stdout)) == (1, every_hold)
    approved = approve(name, revision).stdout
    assert [id for id in every_hold if f"[{id}]" not in approved] == []


@pytest.fixture
def controller(kube, name):
    """Its operator restarts slurmctld at each change, which holds any commit."""
    crds.install(kube)
    ref = provision(kube, name)
    StandInOperator(kube, name, "1.2").reconcile()
    return ref


@pytest.fixture
def held(source, name, controller):
    files = {"cluster.yaml": "target: managed\n", "extra.conf": "MaxJobCount=20000\n"}
    revision = source.push(in_folder(name, files))
    source.once("--no-preflight")
    assert found(status(name)).keys() == {"controller-would-restart"}
    return revision


def test_approving_a_restart_does_not_approve_losing_a_line_written_since(
    source, kube, name, controller, held
):
    assert approve(name, held).returncode == 0
    assert "approval-pending" in found(status(name), "info")
    set_extra_conf(kube, controller, BY_HAND)

    with source.daemon("--no-preflight") as daemon:
        state = first_state(daemon, name, held)["state"]

    assert (state, extra_conf(kube, controller)) == ("Held", BY_HAND)
    assert found(status(name)).keys() == {"hand-written-lines"}


def test_approve_refuses_holds_that_have_changed_since_they_were_seen(source, kube, name, controller, held):
    seen = status(name)["holds"]
    assert f"--holds {seen}" in TODAY.slurmcd("status", name).stdout
    set_extra_conf(kube, controller, BY_HAND)
    source.once("--no-preflight")

    refused = approve(name, held, "--holds", seen)

    assert (refused.returncode, "have changed since" in refused.stderr) == (1, True), refused
    source.once("--no-preflight")
    now = status(name)
    assert found(now).keys() == {"controller-would-restart", "hand-written-lines"}
    assert extra_conf(kube, controller) == BY_HAND

    assert approve(name, held, "--holds", now["holds"]).returncode == 0
    with source.daemon("--no-preflight") as daemon:
        eventually(lambda: "MaxJobCount=20000" in extra_conf(kube, controller), explain=daemon.log)
