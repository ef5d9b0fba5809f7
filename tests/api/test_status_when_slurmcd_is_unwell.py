"""`status` does not go on saying a plain `Live` while the daemon is failing or gone."""

import pytest

from reconciler.kube.ref import Ref
from tests.support.answers import found
from tests.support.released import TODAY
from tests.support.sources import (
    LONG_AGO,
    chart,
    edited,
    edited_release,
    record_of,
    replace_release,
    status,
    value_of,
)
from tests.support.sources import source as source
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def a_live_cluster(source, name):
    source.deploy(chart(name, 1))


def test_an_unexpected_error_is_stored(source, kube, name):
    with edited_release(kube, name) as release:
        del release["objects"][0]["metadata"]
    source.push(chart(name, 2))

    assert "Traceback" in source.once().stderr

    now = status(name)
    assert (now["state"], [*found(now)]) == ("Degraded", ["internal-error"])


def test_a_release_that_cannot_be_unpacked_does_not_stop_the_next_commit_unseen(source, kube, name):
    replace_release(kube, name, b"cut short")
    revision = source.push(chart(name, 2))

    source.once()

    now = status(name)
    assert (now["state"], now["desiredRevision"]) == ("Held", revision)
    assert "release is gone or damaged" in found(now)["jobs-unknown"]
    assert TODAY.slurmcd("approve", name, "--revision", revision).returncode == 0
    assert (source.once().returncode, value_of(kube, name)) == (0, "2")


def test_status_warns_while_no_daemon_has_looked_for_long(source, kube, name):
    branches = kube.list("v1", "ConfigMap", labels="slurmcd.io/tip")
    [ours] = [each for each in branches if f"{source.url}#" in each["data"]["tip.json"]]
    with edited(kube, Ref.of(ours)) as branch, edited(kube, record_of(name)) as record:
        branch["seenAt"] = record["status"]["since"] = LONG_AGO

    stale = status(name)

    assert LONG_AGO in found(stale, "warning").get("status-stale", "")
    assert (stale["state"], stale["lastSeen"]) == ("Live", LONG_AGO)
    assert "[status-stale]" in TODAY.slurmcd("status", name).stdout
    with source.daemon() as daemon:
        eventually(lambda: "status-stale" not in found(status(name), "warning"), explain=daemon.log)
        assert status(name)["since"] == LONG_AGO
