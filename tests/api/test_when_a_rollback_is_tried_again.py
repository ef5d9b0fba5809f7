"""A change that was rolled back stays so, until its own files change or someone asks."""

import pytest

from tests.support.answers import found
from tests.support.charts import template
from tests.support.released import TODAY
from tests.support.sources import chart, first_state, settings, status, value_of
from tests.support.sources import source as source


def service(name, port):
    return template("Service", name, f"spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}")


# Each passes its dry run. The second is refused once the first, and the ConfigMap before it, are written.
CLASH = service("a", 30080), service("b", 30080)


@pytest.fixture
def writes(source, kube, name):
    """Gives something that changes at each try, for a cluster that has just been rolled back."""
    source.deploy(chart(name, "good"))
    source.push(chart(name, "bad", *CLASH))
    source.once()
    assert is_rolled_back(kube, name), status(name)
    return lambda: settings(kube, name)["metadata"]["resourceVersion"]


def is_rolled_back(kube, name):
    now = status(name)
    return (now["state"], [*found(now)], value_of(kube, name)) == ("RolledBack", ["object-refused"], "good")


def test_it_is_not_tried_again_at_a_restart(source, kube, name, writes):
    before = writes()
    source.once()
    assert writes() == before
    assert is_rolled_back(kube, name)


def test_it_is_not_tried_again_at_a_push_for_another_cluster(source, kube, name, writes):
    with source.daemon() as daemon:
        daemon.wait_for("state", cluster=name, state="RolledBack")
        before = writes()
        revision = source.push(chart(f"{name}-next", 1))
        first_state(daemon, name, revision, but=["Applying"])
        daemon.wait_for("state", cluster=f"{name}-next", state="Live")
    assert writes() == before
    assert is_rolled_back(kube, name)


def test_it_is_tried_again_when_its_own_files_change(source, kube, name, writes):
    before = writes()
    source.push(chart(name, "still bad", *CLASH))
    source.once()
    assert writes() != before
    assert is_rolled_back(kube, name)

    source.deploy(chart(name, "mended", service("a", 30081), service("b", 30082)))
    assert value_of(kube, name) == "mended"


def test_it_is_tried_once_more_on_request(source, kube, name, writes):
    before = writes()
    assert f"slurmcd retry {name}" in TODAY.slurmcd("status", name).stdout

    assert TODAY.slurmcd("retry", name).returncode == 0

    source.once()
    after = writes()
    source.once()
    assert before != after == writes()
    assert is_rolled_back(kube, name)
