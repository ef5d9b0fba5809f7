"""No controller runs here, so a Deployment never rolls out."""

import socket
from datetime import datetime, timedelta

from reconciler.kube.ref import Ref
from tests.support.answers import found
from tests.support.charts import in_folder, template
from tests.support.released import TODAY
from tests.support.sources import LONG_AGO, chart, edited, first_state, record_of, status, value_of
from tests.support.sources import source as source
from tests.support.waiting import eventually

NEVER_READY = template(
    "Deployment",
    "app",
    "spec:\n  selector: {matchLabels: {app: a}}\n"
    "  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}",
    api="apps/v1",
)


def test_a_change_that_gets_no_further_is_rolled_back_and_says_what_it_waited_for(source, kube, name):
    good = source.deploy(chart(name, 1))
    revision = source.push(chart(name, 2, NEVER_READY))

    with source.daemon("--wait-timeout=1") as daemon:
        first_state(daemon, name, revision, but=["Applying"])

    now = status(name)
    assert (now["state"], now["liveRevision"], value_of(kube, name)) == ("RolledBack", good, "1")
    assert "waiting for Deployment/app to roll out" in found(now)["wait-timed-out"]
    assert kube.get(Ref("apps/v1", "Deployment", name, "app")) is None


def test_a_wait_shows_its_deadline_which_no_restart_puts_off(source, kube, name):
    source.deploy(chart(name, 1))
    revision = source.push(chart(name, 2, NEVER_READY))
    with source.daemon() as daemon:
        daemon.wait_for("state", state="Applying", desiredRevision=revision)
    wait = status(name)["wait"]
    since, deadline = (datetime.fromisoformat(wait[key]) for key in ("since", "deadline"))
    assert (wait["reason"], deadline - since) == ("Deployment/app to roll out", timedelta(minutes=15))
    with edited(kube, record_of(name)) as record:
        record["progress"][record["pending"]]["wait"]["since"] = LONG_AGO

    source.once()

    now = status(name)
    assert now["state"] == "RolledBack"
    assert f"no further since {LONG_AGO}" in found(now)["wait-timed-out"]


def stuck_since_long_ago(source, kube, name):
    source.deploy(chart(name, 1))
    revision = source.push(chart(name, 2, NEVER_READY))
    with source.daemon() as daemon:
        daemon.wait_for("state", state="Applying", desiredRevision=revision)
    with edited(kube, record_of(name)) as record:
        record["progress"][record["pending"]]["wait"]["since"] = LONG_AGO
    return revision


def test_time_spent_suspended_does_not_count(source, kube, name):
    revision = stuck_since_long_ago(source, kube, name)
    TODAY.slurmcd("suspend", name)
    source.once()
    TODAY.slurmcd("resume", name)

    with source.daemon() as daemon:
        first = first_state(daemon, name, revision)

    assert (first["state"], value_of(kube, name)) == ("Applying", "2")


def test_it_is_rolled_back_even_when_the_next_commit_cannot_be_looked_at(source, kube, name):
    stuck_since_long_ago(source, kube, name)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        settings = f"target: helm\ncharts: [{{name: app, repository: '{url}', version: 1.0.0}}]"
        source.push(in_folder(name, {"cluster.yaml": settings}))

        with source.daemon() as daemon:
            eventually(lambda: value_of(kube, name) == "1", 60, explain=daemon.log)

    assert (status(name)["state"], [*found(status(name))]) == ("Degraded", ["unreachable"])
