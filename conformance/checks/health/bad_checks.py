from conformance.checks.health.workers import (
    HEALTH,
    OFTEN,
    TOLD,
    all_well,
    await_report,
    await_warning,
    reason,
    tell,
)
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.state.status import State

_SELDOM = "HealthCheckInterval=3600\n"


@check(
    "health-bad-check-is-undone",
    "A new check that fails everywhere MUST be RolledBack at its line, long before HealthCheckInterval, "
    "with every node in service.",
    on=HEALTH,
)
def bad_check_is_undone(cluster: Reconciled) -> None:
    names = all_well(cluster)
    edited = f"#!/bin/sh\nls /no/such/thing || exit\n{TOLD}"
    # The check that comes back does not pass there, and must lift the drain all the same.
    for name in names:
        tell(cluster, name, "exit 1")

    status = cluster.settled(cluster.push({"extra.conf": _SELDOM, "files/health.d/told": edited}))

    assert status.state is State.ROLLED_BACK, f"The commit is {status.state}."
    assert "files/health.d/told:2: " in status.message
    assert "No such file" in status.message
    cluster.await_idle()
    assert cluster.sh("srun --nodes=2 echo ran").split() == ["ran", "ran"]


@control(
    "health-good-check-goes-live",
    "A new check that finds one sick node MUST go Live and drain it, until the check is removed.",
    on=HEALTH,
)
def good_check_goes_live(cluster: Reconciled) -> None:
    sick, other = all_well(cluster)
    finds_one = f'#!/bin/sh\n[ "$SLURMD_NODENAME" != {sick} ] || exit 2\n'

    cluster.deploy({"extra.conf": _SELDOM, "files/health.d/new": finds_one})

    assert "new: exit 2" in cluster.eventually(lambda: reason(cluster, sick), f"{sick} to be drained")
    assert not reason(cluster, other)
    cluster.deploy({"extra.conf": OFTEN, "files/health.d/new": None})
    cluster.await_idle()


@check(
    "health-old-failures-blame-no-commit",
    "A check that already fails everywhere MUST keep to the cap, and let a commit that edits it go Live.",
    on=HEALTH,
)
def old_failures_blame_no_commit(cluster: Reconciled) -> None:
    names = all_well(cluster)
    for name in names:
        tell(cluster, name, "exit 2")
    for name in names:
        await_report(cluster, name, "told fails")

    cluster.deploy({"files/health.d/told": f"{TOLD}# Edited.\n"})

    [spared] = [name for name in names if not reason(cluster, name)]
    assert f"jobs still go to {spared}" in await_warning(cluster, spared, "health-cap-reached")


@check("health-off-lifts-its-drains", "Turning health checks off MUST lift their drains.", on=HEALTH)
def off_lifts_its_drains(cluster: Reconciled) -> None:
    node = all_well(cluster)[0]
    tell(cluster, node, "exit 2")
    cluster.eventually(lambda: reason(cluster, node), f"{node} to be drained")

    cluster.deploy({"extra.conf": "HealthCheckInterval=0\n"})

    cluster.await_idle()
    assert all("slurmcd" not in each.get("Comment", "") for each in cluster.nodes().values())
    cluster.deploy({"extra.conf": OFTEN})
