"""A cluster follows one repository, branch and path, until someone hands it over."""

import shlex

import pytest

from tests.support.answers import found, ids_in
from tests.support.released import TODAY
from tests.support.sources import chart, first_state, record_of, settings, status, value_of
from tests.support.sources import source as source
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def a_live_cluster(source, name):
    source.deploy(chart(name, "ours"))


def written(kube, name):
    return settings(kube, name), kube.get(record_of(name))


def another_repository(source, name):
    other = source.sibling()
    other.push(chart(name, "theirs"))
    return other.once()


def another_branch(source, name):
    source.commit(chart(name, "theirs"))
    source.git("push", source.url, "HEAD:refs/heads/staging")
    return source.once("--branch=staging")


def another_path(source, name):
    source.push({f"staging/{path}": text for path, text in chart(name, "theirs").items()})
    return source.once("--path=staging/clusters")


@pytest.mark.parametrize("rival", [another_repository, another_branch, another_path])
def test_a_rival_writes_nothing_and_names_the_owner(source, kube, name, rival):
    before = written(kube, name)

    done = rival(source, name)

    assert value_of(kube, name) == "ours"
    assert (done.returncode, ids_in(done.stdout)) == (1, {"owned-elsewhere"})
    assert f"belongs to {source.url}#main clusters" in done.stdout
    assert written(kube, name) == before


def test_the_same_history_under_another_url_is_the_owner_once_the_first_daemon_has_stopped(
    source, kube, name
):
    moved = source.copy()
    moved.push(chart(name, "moved"))
    with source.daemon() as first:
        first.wait_for("state", cluster=name, state="Live")
        beside = moved.once()
        assert (value_of(kube, name), ids_in(beside.stdout)) == ("ours", {"owned-elsewhere"})

    assert moved.once().returncode == 0

    assert (value_of(kube, name), status(name)["owner"]) == ("moved", f"{moved.url}#main clusters")
    assert ids_in(source.once().stdout) == {"owned-elsewhere"}


def test_the_command_that_a_rival_prints_hands_the_cluster_over_to_it_alone(source, kube, name):
    heir = source.sibling()
    heir.push(chart(name, "inherited"))
    refusal = heir.once().stdout
    assert value_of(kube, name) == "ours"

    handed = TODAY.slurmcd(*shlex.split(refusal.partition("over with: slurmcd ")[2]))

    assert handed.returncode == 0, handed
    assert ids_in(another_repository(source, name).stdout) == {"owned-elsewhere"}
    assert heir.once().returncode == 0
    assert ids_in(source.once().stdout) == {"owned-elsewhere"}
    assert (value_of(kube, name), status(name)["owner"]) == ("inherited", f"{heir.url}#main clusters")


def test_a_rival_that_drops_the_folder_does_not_set_about_removing_the_cluster(source, kube, name):
    before, rival = written(kube, name), source.sibling()
    # The same files, so that only the removal could do harm.
    revision = rival.push(chart(name, "ours"))
    with rival.daemon() as daemon:
        first_state(daemon, name, revision, but=["Applying"])
        rival.push(dict.fromkeys(chart(name, "ours")))

        eventually(lambda: daemon.events("gone") or daemon.events("state", state="Held"), explain=daemon.log)

    assert "cluster-removed" not in found(status(name))
    assert written(kube, name) == before


def test_deleting_the_record_does_not_undo_a_handover(source, kube, name):
    heir = source.sibling()
    heir.push(chart(name, "ours"))
    assert TODAY.slurmcd("handover", name, "--to", f"{heir.url}#main clusters").returncode == 0
    assert heir.once().returncode == 0

    kube.delete(record_of(name))

    assert ids_in(source.once().stdout) == {"owned-elsewhere"}
    assert heir.once().returncode == 0
