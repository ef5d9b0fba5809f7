"""`userPods` on a login group now defaults to false."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, ValueEdit


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.is_on("login"):
        return
    for index, group in enumerate(crossing.given("login.groups").elements):
        if not group.get("userPods").is_null:
            continue
        name = group.get("name").text or f"number {index + 1}"
        shared = group.get("groupPods").data is not False
        left = "only its shared pod" if shared else "no login pod at all"
        message = f"Login group {name} loses its per-user pods, which leaves it {left}."
        message += " Their sessions end, and any srun or salloc in them. Batch jobs go on."
        yield Advice(
            warning("user-pods-default", crossing.at(group), message, "Set userPods: true on the group."),
            ValueEdit(("login", "groups", index, "userPods"), Value.of(True)),
        )
        yield Difference("Pods", f"login group {name}", "per-user pods", left)
