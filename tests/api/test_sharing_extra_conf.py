"""The managed target on a real API server, behind the stand-in operator. No Slurm runs here."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from fixtures.stand_in_operator import crds, crusoe
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.candidate import candidate_in
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Origin, error
from reconciler.kube.client import Clients
from reconciler.kube.shells import Shells
from reconciler.slurm.sections import bare, directives, split
from reconciler.spec.memory import MemoryTree
from reconciler.state.status import State
from reconciler.sync.diff import Diff, diff_of
from reconciler.targets.managed.writing import write_section
from tests.support.fleet import Branch, ids, record_writes, without_slurm
from tests.support.operated import extra_conf, provision, set_extra_conf

AT = Origin("cluster.yaml")


class Site:
    def __init__(self, kube, name):
        crds.install(kube)
        self.kube, self.name, self.ref = kube, name, provision(kube, name)
        self.operator = StandInOperator(kube, name, "1.0")
        self.operator.reconcile()
        self.branch = Branch(name, preflight=False)

    def files(self, text, settings=""):
        folder = f"clusters/{self.name}"
        return {f"{folder}/cluster.yaml": f"target: managed\n{settings}", f"{folder}/extra.conf": text}

    def push(self, text, settings=""):
        return self.branch.commit(self.files(text, settings))[self.name]

    def diff(self, text):
        tree = MemoryTree(self.files(text))
        return diff_of(Clients(), Shells(), candidate_in(tree, f"clusters/{self.name}"), tree)

    @property
    def text(self):
        return extra_conf(self.kube, self.ref)

    @text.setter
    def text(self, text):
        set_extra_conf(self.kube, self.ref, text)


@pytest.fixture
def site(kube, name, monkeypatch):
    without_slurm(monkeypatch)
    return Site(kube, name)


@pytest.mark.parametrize(("field", "errors"), [("extraConf", ["owned-by-another-tool"]), ("clusterName", [])])
def test_a_write_is_held_if_argo_cd_writes_extra_conf_and_not_for_its_other_fields(site, field, errors):
    site.kube.request(
        "PATCH",
        site.kube.path(*site.ref),
        body={"spec": {field: site.text + "\n" if errors else "theirs"}},
        query=[("fieldManager", "argocd-controller")],
        content_type="application/merge-patch+json",
    )
    site.operator.reconcile()
    assert ids(site.push("KillWait=45\n")) == errors
    assert ("KillWait=45" in site.text) == (not errors)


def test_200_racing_operator_writes_lose_no_line_on_either_side(site):
    kube, ref, together = site.kube, site.ref, Barrier(2, timeout=120)

    def operator():
        for number in range(200):
            together.wait()
            crusoe.rewrite_block(kube, ref, lambda lines, number=number: f"{lines}Epilog=/theirs/{number}\n")
            together.wait()

    ours = ""
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(operator)
        for number in range(200):
            seen = kube.get(ref)
            assert split(seen["spec"]["extraConf"]).user == ours
            ours += f"Prolog=/ours/{number}\n"
            together.wait()
            write_section(kube, seen, ours, AT)
            together.wait()
        theirs.result()

    assert site.text == ours + crusoe.block(
        crusoe.LINES + "".join(f"Epilog=/theirs/{n}\n" for n in range(200))
    )


def test_a_hand_edit_between_the_look_and_the_write_is_kept(site):
    seen = site.kube.get(site.ref)
    site.text = edited = f"KillWait=5\n{crusoe.block()}"
    with pytest.raises(Waiting):
        write_section(site.kube, seen, "MaxJobCount=5\n", AT)
    assert site.text == edited


def test_a_push_changes_only_the_user_section_and_a_comment_changes_nothing(site, monkeypatch):
    site.text = kept = crusoe.block().replace("\n", " \r\n") + "# After the block"
    before = site.kube.get(site.ref)

    assert site.push("MaxJobCount=20000\n").state is State.LIVE
    assert site.push("MaxJobCount=30000\n").state is State.LIVE

    after = site.kube.get(site.ref)
    assert (bare(split(site.text).user), split(site.text).kept) == ("MaxJobCount=30000\n", kept)
    assert {**after["spec"], "extraConf": ""} == {**before["spec"], "extraConf": ""}
    assert not {"labels", "annotations"} & after["metadata"].keys()
    writes = record_writes(monkeypatch)
    assert site.push("# Why\nMaxJobCount=30000\n").state is State.LIVE
    assert not [path for _, path in writes if "controllers" in path]


def test_hand_written_lines_hold_the_write_until_git_has_them(site):
    site.text = by_hand = f"killwait = 45 # Mine\nAccountingStoragePass=hunter2\n{crusoe.block()}"

    held = site.push("MaxJobCount=20000\n")

    assert (held.state, ids(held), site.text) == (State.HELD, ["hand-written-lines"], by_hand)
    [finding] = held.findings
    assert "killwait = 45" in finding.message
    assert "hunter2" not in finding.message
    assert "slurmcd import" in finding.fix
    assert [each.id for each in site.diff("MaxJobCount=20000\n").holds] == ["hand-written-lines"]

    imported = bare(split(by_hand).user)
    assert site.diff(imported) == Diff(site.name)
    assert (site.push(imported).state, site.text) == (State.LIVE, by_hand)
    assert site.push("KillWait=60\n").state is State.LIVE
    assert [line.text for line in directives(split(site.text).user)] == ["KillWait=60"]


def test_a_line_added_by_hand_later_is_not_repaired_away_but_one_removed_comes_back(site):
    site.push("MaxJobCount=20000\n")
    written = site.text

    site.text = f"KillWait=45\n{written}"
    assert ids(site.branch.again(site.name)) == ["hand-written-lines"]
    assert site.text == f"KillWait=45\n{written}"

    site.text = crusoe.block()
    assert (site.branch.again(site.name).state, site.text) == (State.LIVE, written)


def test_damaged_markers_stop_the_write(site):
    site.text = damaged = crusoe.block().replace(crusoe.END, "")
    status = site.push("MaxJobCount=20000\n")
    assert (status.state, ids(status), site.text) == (State.REJECTED, ["markers-damaged"], damaged)


def test_a_rollback_restores_our_section_and_not_the_block_of_its_day(site, monkeypatch):
    site.push("MaxJobCount=20000\n")
    good = split(site.text).user

    def activate(attempt):
        if "KillWait" not in attempt.rendered.details["section"]:
            return
        crusoe.rewrite_block(site.kube, site.ref, lambda lines: f"{lines}MinJobAge=9\n")
        raise Failure(error("slurm-refused", AT, "No.", "Undo it."))

    without_slurm(monkeypatch, activate)
    assert site.push("MaxJobCount=20000\nKillWait=45\n").state is State.ROLLED_BACK
    assert site.text == good + crusoe.block(f"{crusoe.LINES}MinJobAge=9\n")


def test_one_of_several_controllers_must_be_named(site):
    site.kube.create(other := crusoe.provisioned(site.name, "other", "slurm")[2])

    assert ids(site.push("KillWait=45\n")) == ["controller-ambiguous"]
    assert ids(site.push("KillWait=45\n", "controller: typo")) == ["controller-not-found"]
    assert site.push("KillWait=45\n", f"controller: {site.ref.name}").state is State.LIVE
    assert extra_conf(site.kube, site.ref._replace(name="other")) == other["spec"]["extraConf"]


def test_a_write_is_a_hazard_only_where_the_operator_would_restart_the_controller(site):
    def hazards(text):
        return [each.id for each in site.diff(text).holds]

    assert hazards("KillWait=45\n") == []
    StandInOperator(site.kube, site.name, "1.2").reconcile()
    assert (hazards("KillWait=45\n"), hazards("# Nothing\n")) == (["controller-would-restart"], [])
