"""What a NodeName line says of its hardware, where Slurm starts all the same with something else."""

from reconciler.checks.numbers import integer
from reconciler.checks.report import Report, quote
from reconciler.slurm.conf import Directive, Effective

_COUNTS = ("CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore")


def check_hardware(report: Report, conf: Effective, *, whole: bool) -> None:
    types = set(conf.items("GresTypes"))
    for line in conf.nodes:
        _check_cpus(report, line)
        if whole or types:
            _check_gres(report, line, types)


def _check_cpus(report: Report, line: Directive) -> None:
    """Follows _parse_nodename in Slurm's read_config.c."""
    counts = {key: integer(text, "u16") or 0 for key in _COUNTS if (text := line.option(key)) is not None}
    cpus = counts.get("CPUs") or counts.get("Procs")
    if not cpus or not all(counts.values()):  # A zero or a bad number has a finding of its own.
        return
    boards, cores, threads = (counts.get(key, 1) for key in ("Boards", "CoresPerSocket", "ThreadsPerCore"))
    if "SocketsPerBoard" in counts:
        sockets = boards * counts["SocketsPerBoard"]
    else:
        sockets = counts.get("Sockets") or (boards if cpus % (cores * threads) else cpus // (cores * threads))
    total = sockets * cores * threads
    if cpus not in (sockets, sockets * cores, total):
        message = (
            f"CPUs={cpus} is not the number of sockets ({sockets}), cores ({sockets * cores}) "
            f"or threads ({total}), so Slurm takes {total}."
        )
        report.warning("conflicting-settings", line, message, "Copy the counts that `slurmd -C` prints.")


def _check_gres(report: Report, line: Directive, types: set[str]) -> None:
    # In gpu:8(S:0,1), the part after the comma is no name.
    names = (item.partition(":")[0] for item in (line.option("Gres") or "").split(","))
    for name in dict.fromkeys(names):
        if name[:1].isalpha() and name not in types:
            message = f"{quote(name)} is not among GresTypes, so Slurm leaves it off these nodes."
            report.warning("no-effect", line, message, report.suggest(name, types, "Add it to GresTypes."))
