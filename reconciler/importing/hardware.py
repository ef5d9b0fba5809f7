"""What a NodeName line means, in words that mean the same when a pod's slurmd registers with them."""

from dataclasses import replace

from reconciler.checks.numbers import integer
from reconciler.importing.result import Imported, origin_of
from reconciler.slurm.conf import Directive

_COUNTS = ("CPUs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore")
_CLOSED = {"DOWN": "DOWN", "DRAIN": "DRAIN", "DRAINED": "DRAIN", "FAIL": "DRAIN", "FAILING": "DRAIN"}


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
    elif state not in ("", "IDLE", "UNKNOWN", "CLOUD"):
        message = f"State={state} is left out, so those nodes become pods that run and take jobs."
        if all(each.message != message for each in imported.findings):
            imported.left_out(
                origin_of(line), message, "If they should not, set their node set's replicas to 0."
            )
    counts = {key: integer(options[key], "u16") or 0 for key in _COUNTS if key in options}
    # Written out, since slurmd would count the machine's. A bad number stays, for `check` to name.
    if all(counts.values()):
        cpus = options["CPUs"] = str(cpus_of(counts))
        if str(counts.get("CPUs", cpus)) != cpus:
            message = (
                f"{line.value[:100]} gets CPUs: {cpus}, as it did from Slurm, since {counts['CPUs']} "
                "is not its number of sockets, cores or threads."
            )
            imported.to_review(origin_of(line), message, "Compare the counts with what `slurmd -C` prints.")
    return options


def cpus_of(counts: dict[str, int]) -> int:
    cpus = counts.get("CPUs", 0)
    boards, cores, threads = (counts.get(key, 1) for key in ("Boards", "CoresPerSocket", "ThreadsPerCore"))
    inferred = 0 if cpus % (cores * threads) else cpus // (cores * threads)
    sockets = boards * counts.get("SocketsPerBoard", 0) or counts.get("Sockets") or inferred or boards
    return cpus if cpus in (sockets, sockets * cores) else sockets * cores * threads
