"""New default capabilities and a new image roll login and compute pods once."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step

ID = "pods-roll"


def rule(crossing: Crossing) -> Iterator[Result]:
    pace = crossing.after.values.at("compute.maxUnavailable").text
    running = [each for each in crossing.node_sets if each.replicas != 0]
    for each in running:
        count = "one a node" if each.replicas is None else each.replicas
        yield Difference("Pods", f"node set {each.name} ({count})", "running", "rolls once, drained first")
    if running:
        names = ", ".join(each.name for each in running)
        message = (
            f"The workers of {names} are replaced once, {pace} at a time. Each is drained first, so running "
            "jobs finish, and queued ones have fewer nodes meanwhile."
        )
        yield info(ID, crossing.at(crossing.given("compute.nodes")), message)
        yield Step(Stage.WATCH, "Compute pods roll as they drain, so the longest job sets the pace.")
    groups = crossing.given("login.groups")
    if crossing.is_on("login") and (groups.elements or crossing.today.sunk_version.login_without_groups):
        message = (
            "Login pods are replaced once, which ends their SSH sessions and any srun or salloc in them."
        )
        yield info(ID, crossing.at(groups, crossing.given("login")), message)
        yield Difference("Pods", "login", "running", "rolls once")
        yield Step(Stage.PREPARE, "Tell users that their SSH sessions will end.")
