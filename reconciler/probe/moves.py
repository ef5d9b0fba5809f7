"""Where to probe next, and which nodes to keep users' jobs from meanwhile. Slurm is not told here."""

from dataclasses import dataclass, field

from reconciler.probe.look import Look
from reconciler.state.watch import Try, Watch

# A node that is opened and takes no job for this long is not wanted after all.
_CHANCE_SECONDS = 5
# For a node in doubt to have room for a probe.
_DOUBT_SECONDS = 60
# No job has ended by then, and so the gate has only been in the way.
GATE_SECONDS = 600


@dataclass
class Moves:
    probes: list[str] = field(default_factory=list)
    # All the nodes to keep users' new jobs from, until the next look.
    gated: set[str] = field(default_factory=set)
    # The failed nodes whose drain to lift for now, and those whose drain to put back.
    lend: list[str] = field(default_factory=list)
    drain_again: list[str] = field(default_factory=list)


def to_gate(look: Look, sets: list[str]) -> set[str]:
    """A job that may preempt another can't do so on a reserved node."""
    return {
        name
        for name in look.usable
        if look.set_of[name] in sets and (look.has_room(name) or not look.preempts)
    }


def spare_nodes(look: Look, sets: list[str]) -> list[str]:
    """Two of each set, in case the first is sick. One that is planned for a job is taken last."""
    idle = sorted(filter(look.is_idle, look.usable), key=lambda name: "PLANNED" in look.nodes[name].states)
    return [name for each in sets for name in [one for one in idle if look.set_of[one] == each][:2]]


def next_moves(watch: Watch, look: Look) -> Moves:
    """Also notes in the watch the nodes that it opens or lends."""
    moves = Moves()
    is_wary = watch.is_wary or bool(watch.failed) or watch.phase == "control"
    for name in watch.unproved:
        members = [each for each in look.usable if look.set_of[each] == name and each not in watch.failed]
        if name in watch.refused:
            _open_more(watch, look, members)
        elif any(each in watch.tries and watch.tries[each].job for each in members):
            continue
        elif node := _to_probe(watch, look, members, is_wary):
            moves.probes.append(node)
        elif not is_wary:
            _open_more(watch, look, members)
    moves.probes += _owed(watch, look)
    if is_wary:
        watch.tries = {name: each for name, each in watch.tries.items() if each.job or watch.refused}
    probing = {*moves.probes, *(name for name, each in watch.tries.items() if each.job)}
    probing |= _settle_doubt(watch, look, moves) if not probing else set()
    if probing and probing >= {*look.usable}:
        drained = look.drained_since(watch.since).keys() & watch.failed.keys() - watch.closed.keys()
        moves.lend = sorted({*moves.lend, *(name for name in drained if not look.is_invalid(name))})
    elif not probing:
        # Any that someone has drained meanwhile keeps their reason.
        moves.drain_again = [
            name for name in watch.lent if name in look.nodes and not look.nodes[name].reason
        ]
        watch.lent = []
    watch.lent = sorted({*watch.lent, *moves.lend})
    is_gated = look.now < watch.loaded_at + GATE_SECONDS
    closed = to_gate(look, watch.unproved) - watch.tries.keys() if is_gated else set()
    moves.gated = closed | probing | {*watch.lent}
    return moves


def _settle_doubt(watch: Watch, look: Look, moves: Moves) -> set[str]:
    """Has the node resumed behind the gate, and then probed. Returns it until then."""
    if (doubt := watch.doubt) is None:
        return set()
    name = doubt.node
    is_over = doubt.is_well or look.now > doubt.since + _DOUBT_SECONDS or name not in look.nodes
    if is_over or look.set_of[name] in watch.refused or name in watch.closed:
        watch.doubt = None
        return set()
    if name not in watch.lent:
        moves.lend.append(name)
    elif name in look.usable and look.has_room(name):
        moves.probes.append(name)
    return {name}


def _owed(watch: Watch, look: Look) -> list[str]:
    """A set that users' jobs have opened is still probed, once it has a node that none of them wants."""
    under_way = {look.set_of.get(name) for name, each in watch.tries.items() if each.job}
    sets = {*watch.unprobed} - {*watch.unproved, *watch.refused, *under_way}
    members = [name for name in look.usable if look.set_of[name] in sets and name not in watch.failed]
    free = [name for name in members if look.is_idle(name) and not look.is_wanted(name)]
    return sorted({look.set_of[name]: name for name in free[::-1]}.values())


def _to_probe(watch: Watch, look: Look, members: list[str], is_wary: bool) -> str | None:
    """Ahead of no user's job, unless users' jobs may be failing."""

    def is_unwanted(name: str) -> bool:
        has_had_its_chance = name in watch.tries and look.now - watch.tries[name].since >= _CHANCE_SECONDS
        return name in watch.spare or has_had_its_chance or not look.is_wanted(name)

    idle = sorted(filter(look.is_idle, members), key=lambda name: name not in watch.spare)
    choice = [*idle, *filter(look.has_room, members)] if is_wary else filter(is_unwanted, idle)
    return next(iter(choice), None)


def _open_more(watch: Watch, look: Look, members: list[str]) -> None:
    """One node that a job waits for. If none has started on the open ones, as many again."""
    opened = [watch.tries[name].since for name in members if name in watch.tries]
    if look.now - max(opened, default=0) >= _CHANCE_SECONDS:
        wanted = [
            name
            for name in members
            if name not in watch.tries and look.has_room(name) and look.is_wanted(name)
        ]
        for name in sorted(wanted, key=lambda name: not look.is_idle(name))[: len(opened) or 1]:
            watch.tries[name] = Try(since=look.now)
