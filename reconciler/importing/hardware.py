"""What a NodeName line means, in words that mean the same when a pod's slurmd registers with them."""

from dataclasses import replace

from reconciler.checks.hardware import Nodes
from reconciler.checks.numbers import integer
from reconciler.importing.result import Imported, origin_of
from reconciler.slurm.conf import Directive

_CLOSED = {"DOWN": "DOWN", "DRAIN": "DRAIN", "DRAINED": "DRAIN", "FAIL": "DRAIN", "FAILING": "DRAIN"}


def is_unusual(state: str) -> bool:
    """Of a state that `resolved` has kept: whether it is one that no pod can start in, such as FUTURE."""
    return state not in ("", *_CLOSED.values())


def with_own_features(line: Directive) -> Directive:
    """A node's own `Features` beat the `Feature` of NodeName=DEFAULT, though `Feature` is read first."""
    if line.value.upper() == "DEFAULT" or line.option("Feature") or not (own := line.option("Features")):
        return line
    return replace(line, options=(*line.options, ("Feature", own)))


def resolved(options: dict[str, str], line: Directive, imported: Imported) -> dict[str, str]:
    """`options` are the line's, with its defaults. Follows _parse_nodename in Slurm's read_config.c."""
    options = dict(options)
    if procs := options.pop("Procs", ""):
        options.setdefault("CPUs", procs)
    if feature := options.pop("Feature", ""):
        options["Features"] = feature
    if memory := integer(options.get("RealMemory", ""), "u64"):
        options["RealMemory"] = str(memory)
    state, reason = options.pop("State", "").upper(), options.pop("Reason", "")
    if state in _CLOSED:
        options |= {"State": _CLOSED[state], "Reason": reason}
    elif state not in ("", "IDLE", "UNKNOWN"):
        options["State"] = state  # No pod starts in it, but it keeps these nodes in a set of their own.
    nodes = Nodes(line, ())
    # Written out, since slurmd would count the machine's. A bad number stays, for `check` to name.
    if nodes.layout:
        given, options["CPUs"] = integer(options.get("CPUs", "")), str(nodes.cpus)
        if given and given != nodes.cpus:
            message = (
                f"{line.value[:100]} gets CPUs: {nodes.cpus}, as it did from Slurm, since {given} "
                "is not its number of sockets, cores or threads."
            )
            imported.to_review(origin_of(line), message, "Compare the counts with what `slurmd -C` prints.")
    return options
