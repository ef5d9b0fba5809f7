"""The nodes that a cluster will have under a setup, once its workers have rolled, grown or shrunk."""

import re
from collections.abc import Iterable, Iterator, Sequence

from reconciler.render.rendered import WorkerSet
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.node import Node

# A NodeName line's options, by lower-case key.
Definition = dict[str, str]

# Each option, and what `scontrol show node` calls it.
SHOWN_AS = {
    "cpus": "CPUTot",
    "boards": "Boards",
    "sockets": "Sockets",
    "corespersocket": "CoresPerSocket",
    "threadspercore": "ThreadsPerCore",
    "corespeccount": "CoreSpecCount",
    "realmemory": "RealMemory",
    "memspeclimit": "MemSpecLimit",
    "tmpdisk": "TmpDisk",
    "features": "AvailableFeatures",
    "gres": "Gres",
    "topology": "Topology",
}
_LAYOUT = ("cpus", "boards", "sockets", "socketsperboard", "corespersocket", "threadspercore")
# A worker with GPUs sets aside the cores that are past its count.
_SIZED_TOGETHER = {*_LAYOUT, "corespeccount"}
# With none of these in its line, slurmd reports what the machine has, which does not change.
_MEASURED = (*_LAYOUT, "realmemory", "tmpdisk")
_KEPT = {*SHOWN_AS, *_LAYOUT, "cpuspeclist", "restrictedcorespergpu"}


def set_of(node: Node, sets: Iterable[WorkerSet]) -> WorkerSet | None:
    """A set's name is a feature of its nodes. Another set may have that feature too, so names decide."""
    fitting = [each for each in sets if each.name in node.features]
    named = [each for each in fitting if re.search(rf"(^|-){re.escape(each.name)}-\d+$", node.name)]
    return max(named or fitting, key=lambda each: len(each.name), default=None)


def options_of(workers: WorkerSet) -> Definition:
    [line, *_] = conf.parse(SlurmFile(f"NodeName=n {workers.conf}"))
    options = {re.sub("^feature$", "features", key.lower()): value for key, value in line.options}
    return {key: value for key, value in options.items() if key in _KEPT}


def dynamic_nodes(
    live: Iterable[Node], today: Sequence[WorkerSet], wanted: Sequence[WorkerSet]
) -> dict[str, Definition]:
    """By name. `today` are the sets that `live` registered from."""
    members: dict[str, list[Node]] = {each.name: [] for each in today}
    nodes: dict[str, Definition] = {}
    for node in sorted(live, key=lambda each: (len(each.name), each.name)):
        if "DYNAMIC_NORM" in node.states:
            if found := set_of(node, today):
                members[found.name].append(node)
            else:
                nodes[node.name] = _as_shown(node)
    seen = [*nodes.values(), *(_as_shown(some[0]) for some in members.values() if some)]
    for each in wanted:
        before = next((one for one in today if one.name == each.name), None)
        nodes |= _of_set(each, before, members.get(each.name, []), seen)
    return nodes


def _of_set(
    wanted: WorkerSet, before: WorkerSet | None, members: list[Node], seen: list[Definition]
) -> Iterator[tuple[str, Definition]]:
    now, was = options_of(wanted), options_of(before) if before else {}
    is_resized = wanted.replicas is not None and not (before and before.replicas == wanted.replicas)
    count = wanted.replicas or 0 if is_resized else len(members)
    usable = before.usable if before else {}
    for node in members[:count]:
        yield node.name, _set_aside(_redefined(_as_shown(node), was, now), usable, wanted.usable)
    # A machine that has yet to be seen is taken to be as large as any that has.
    largest = {
        key: str(max((int(each.get(key, 1)) for each in seen), default=1)) for key in ("cpus", "realmemory")
    }
    model = _redefined(_as_shown(members[0]), was, now) if members else _redefined(largest, {}, now)
    model = _set_aside(model, usable if members else {}, wanted.usable)
    model.pop("topology", None)
    for number in range(len(members), count):
        yield f"new-{wanted.name}-{number}", model


def _set_aside(node: Definition, was: dict[str, int], now: dict[str, int]) -> Definition:
    """For a worker whose image keeps jobs within its pod's limits in that way."""
    threads = int(node.get("threadspercore", 1))
    for limit, whole, aside, unit in (
        ("cpu", "cpus", "corespeccount", threads),
        ("memory", "realmemory", "memspeclimit", 1),
    ):
        if was.get(limit) != now.get(limit) and node.get(whole, "").isdigit():
            rest = int(node[whole]) // unit - now[limit] // unit if limit in now else 0
            node = {key: value for key, value in node.items() if key != aside}
            node |= {aside: str(rest)} if rest > 0 else {}
    return node


def _as_shown(node: Node) -> Definition:
    shown = {key: node.fields.get(field, "") for key, field in SHOWN_AS.items()}
    # Slurm adds the sockets of a GPU in brackets.
    shown["gres"] = re.sub(r"(?<=\d)\(S:[^)]*\)", "", shown["gres"])
    return {key: value for key, value in shown.items() if value not in ("", "(null)", "N/A")}


def _redefined(shown: Definition, was: Definition, now: Definition) -> Definition:
    """What was added with scontrol, or by an operator, stays."""
    changed = {key for key in was | now if was.get(key) != now.get(key)}
    gone = {key for key in changed if key not in _MEASURED}
    if changed & now.keys() & set(_LAYOUT):
        gone, changed = gone | _SIZED_TOGETHER, changed | _SIZED_TOGETHER
    node = {key: value for key, value in shown.items() if key not in gone}
    node |= {key: now[key] for key in changed & now.keys()}
    live, old, new = (set(each.get("features", "").split(",")) - {""} for each in (shown, was, now))
    return node | {"features": ",".join(sorted((live - old) | new))}
