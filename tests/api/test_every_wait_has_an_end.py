"""No controller runs here, so a Deployment never rolls out."""

from datetime import datetime, timedelta

from reconciler.kube.ref import Ref
from tests.support.answers import found
from tests.support.charts import template
from tests.support.sources import LONG_AGO, chart, edited, first_state, record_of, status, value_of
from tests.support.sources import source as source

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
        record["progress"]["wait"]["since"] = LONG_AGO

    source.once()

    now = status(name)
    assert now["state"] == "RolledBack"
    assert f"no further since {LONG_AGO}" in found(now)["wait-timed-out"]
