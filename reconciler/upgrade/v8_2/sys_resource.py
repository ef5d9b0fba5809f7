"""OOM handling needs SYS_RESOURCE, and a list of the user's replaces the defaults that now have it."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, ValueEdit

ID = "sys-resource"
NEEDED = "SYS_RESOURCE"
_COMPUTE, _LOGIN = ("compute",), ("login", "common", "pod")
_CAPABILITIES = ("securityContext", "capabilities")


def rule(crossing: Crossing) -> Iterator[Result]:
    owners: list[tuple[str, ...]] = [_COMPUTE]
    owners += [("compute", "nodes", name) for name in _definitions_in_use(crossing)]
    yield Difference(
        "Capabilities", "slurmd", *(_added(s, _COMPUTE) for s in (crossing.today, crossing.after))
    )
    if crossing.is_on("login"):
        owners += [_LOGIN, ("login", "userPods", "pod"), ("login", "groupPods", "pod")]
        if not _is_set(crossing.after.given.get(*_LOGIN, *_CAPABILITIES)):
            yield Difference("Capabilities", "login sshd", "none added", NEEDED)
    for owner in owners:
        yield from _check(crossing, owner)


def _check(crossing: Crossing, owner: tuple[str, ...]) -> Iterator[Result]:
    path = (*owner, *_CAPABILITIES)
    capabilities = crossing.after.given.get(*path)
    added, dropped = capabilities.get("add"), capabilities.get("drop")
    container = "slurmd" if owner[0] == "compute" else "the login sshd"
    victims = "every job on the node" if owner[0] == "compute" else "every session in the pod"
    loss = f"which {container} needs in 8.2 to kill just one process when memory runs out, and not {victims}"
    if NEEDED in _names(dropped):
        message = f"{'.'.join(path)} drops {NEEDED}, {loss}."
        yield warning(ID, crossing.at(dropped), message, f"Move {NEEDED} from drop to add.")
        return
    # Below these two, a layer with no list of its own takes the one beneath it.
    replaces = _is_set(capabilities) if owner in (_COMPUTE, _LOGIN) else not added.is_null
    if replaces and not _names(added) & {NEEDED, "ALL"}:
        message = f"{'.'.join(path)} replaces the defaults and lacks {NEEDED}, {loss}."
        today = crossing.today.values.get(*path, "add").elements
        yield Advice(
            warning(ID, crossing.at(added, capabilities), message, f"Add {NEEDED} to capabilities.add."),
            ValueEdit((*path, "add"), Value([*today, Value.of(NEEDED)])),
        )


def _definitions_in_use(crossing: Crossing) -> list[str]:
    """Those whose own list is the one that some node set ends up with."""
    used = {
        id(each.values.get(*_CAPABILITIES, key)) for each in crossing.node_sets for key in ("add", "drop")
    }
    return [
        name
        for name, node in crossing.after.values.at("compute.nodes").entries.items()
        if any(id(value) in used for value in node.get(*_CAPABILITIES).entries.values())
    ]


def _is_set(capabilities: Value) -> bool:
    return any(not value.is_null for value in capabilities.entries.values())


def _names(capabilities: Value) -> set[str]:
    return {each.text.upper().removeprefix("CAP_") for each in capabilities.elements}


def _added(spec: ClusterSpec, owner: tuple[str, ...]) -> str:
    return ", ".join(each.text for each in spec.values.get(*owner, *_CAPABILITIES, "add").elements) or "none"
