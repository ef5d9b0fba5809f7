from conformance.checks.health.workers import HEALTH, all_well, await_report, await_warning, reason, tell
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


def _drain_by_a_check(cluster: Reconciled) -> str:
    node = all_well(cluster)[0]
    tell(cluster, node, "echo no fan; exit 2")
    assert "told: no fan" in cluster.eventually(lambda: reason(cluster, node), f"{node} to be drained")
    return node


@check(
    "health-admins-drain-stays",
    "A drain or a comment that an admin has put in place of a check's MUST outlast its failing and passing.",
    on=HEALTH,
)
def admins_drain_stays(cluster: Reconciled) -> None:
    node = _drain_by_a_check(cluster)

    cluster.sh(f"scontrol update NodeName={node} State=DRAIN Reason='ticket 7' Comment='rack 3'")

    await_report(cluster, node, "told fails")
    tell(cluster, node, "exit 0")
    await_report(cluster, node, "")
    assert reason(cluster, node).startswith("ticket 7 ")
    assert cluster.nodes()[node]["Comment"].endswith(" || rack 3")


@control(
    "health-own-drain-is-lifted",
    "A check's own drain MUST stay while the check hangs, which is reported, and be lifted when it passes.",
    on=HEALTH,
)
def own_drain_is_lifted(cluster: Reconciled) -> None:
    node = _drain_by_a_check(cluster)

    tell(cluster, node, "sleep 999")
    await_report(cluster, node, "cut off after 10 s")
    assert "told: no fan" in reason(cluster, node)
    assert "cut off" in await_warning(cluster, node, "health-warning")

    tell(cluster, node, "exit 0")
    cluster.await_idle()
