"""Whether what a watch has seen makes the change a bad one, and how far to go back."""

from collections import Counter

from reconciler.probe.evidence import ENDED_BADLY
from reconciler.probe.look import Look, hosts_in
from reconciler.probe.moves import GATE_SECONDS
from reconciler.state.watch import Watch


def is_bad(watch: Watch, look: Look) -> bool:
    """One sick node is not a bad change, unless there is no other. Nor are a few among many that work."""
    # A job that is still running has yet to meet the epilog.
    is_epilog = any("Epilog" in words for words in watch.failed.values())
    working = hosts_in(watch.ended_on if is_epilog else watch.started_on) - watch.failed.keys()
    # And it may have no step, so it does not speak against a probe that has failed.
    doubted = _with_failed_probes(watch, look) & {*watch.unprobed}
    working = {name for name in working if look.set_of.get(name) not in doubted}
    if _fails_only_for_users(watch) or (len(watch.failed) > 1 and not working):
        return True
    failed, passed = (Counter(look.set_of.get(name) for name in some) for some in (watch.failed, working))
    hopeful = {*passed, *_with_another_node(watch, look)}
    return any(count >= max(2, passed[name]) or name not in hopeful for name, count in failed.items())


def _fails_only_for_users(watch: Watch) -> bool:
    words = watch.failed[watch.doubt.node].lower() if watch.doubt and watch.doubt.is_well else ""
    return any(kind in words for kind in watch.untried_scripts)


def _with_failed_probes(watch: Watch, look: Look) -> set[str | None]:
    return {look.set_of.get(name) for name, words in watch.failed.items() if words.startswith(ENDED_BADLY)}


def _with_another_node(watch: Watch, look: Look) -> set[str]:
    """The sets in which it is worth waiting for a second node to be tried."""
    to_come = look.left_out if watch.is_rolling else ()
    others = [name for name in (*look.usable, *to_come) if name in look.nodes and name not in watch.failed]
    # Slurm leaves a node in service when a job merely fails there, so only the gate has kept users' jobs off.
    if look.now >= watch.loaded_at + GATE_SECONDS and not watch.tries:
        urgent = _with_failed_probes(watch, look)
        others = [name for name in others if look.set_of[name] not in urgent or look.has_room(name)]
    return {look.set_of[name] for name in others}


def blame_earlier(watch: Watch, look: Look) -> None:
    """If users' jobs fail in a script that probes pass, and that came with an earlier change."""
    said = " ".join(watch.failed.values()).lower() + " prolog" * bool(watch.probe_as)
    are_probed = watch.probe_as or all(look.set_of.get(name) not in watch.unprobed for name in watch.failed)
    for kind, each in watch.earlier.items():
        if kind in said and are_probed and kind not in watch.served:
            watch.fallback, watch.fallback_revision = each.fallback, each.fallback_revision
            watch.suspects, watch.is_overtaken = {kind: each.at} | watch.suspects, True
            return
