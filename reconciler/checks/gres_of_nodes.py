"""What each node declares in `Gres=`, against the lines of gres.conf that it reads."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reconciler.checks.gres_conf import GresConf, Record, Records
from reconciler.checks.hardware import Causes, Layout, Nodes
from reconciler.checks.report import Problem, Report, blame, quote, some_of
from reconciler.slurm import gres
from reconciler.slurm.conf import Directive, Effective

_INVALID = "Slurm will drain {nodes} as invalid"

Found = Iterator[tuple[Record | None, Problem]]


def check_gres_of_nodes(report: Report, found: GresConf, conf: Effective, all_nodes: Sequence[Nodes]) -> None:
    types = conf.items("GresTypes")
    # Otherwise each host may have a gres.conf of its own, and this one may be for some of them only.
    is_everyones = "enable_configless" in conf.value("SlurmctldParameters").lower()
    in_use = {name for nodes in all_nodes for name in nodes.gres}
    causes = Causes()
    for nodes in all_nodes if found.is_whole else ():
        for records, hosts in found.grouped(nodes.names).items():
            for name in types:
                alike = tuple(each for each in records if each.name == name.lower())
                if name in nodes.gres:
                    problems = _declared(nodes, name, alike, found.detects(records), report.release)
                else:
                    problems = _undeclared(name, alike, is_everyones or name not in in_use)
                for record, problem in problems:
                    if not (record and nodes.is_running and not record.is_for_all):
                        problem = problem._replace(severity="warning")
                    causes.add(blame(record.line if record else None, nodes.line), nodes, problem, hosts)
    for at, problem in causes.found():
        if is_everyones or found.by_host:
            report.add(at, problem)
        else:
            fix = f"{problem.fix} If this gres.conf is for some nodes only, start its lines with NodeName=."
            report.add(at, problem._replace(fix=fix))
            break


def check_hosts_are_nodes(report: Report, found: GresConf, nodes: set[str]) -> None:
    used = {record for host, records in found.by_host.items() if host in nodes for record in records}
    unused = {host: each for host, records in found.by_host.items() for each in records if each not in used}
    if unused:
        first: Directive = next(iter(unused.values())).line
        message = f"slurm.conf has no node {some_of(unused)}, so no slurmd reads this."
        report.warning("unknown-node", first, message, "Correct the name, or remove the line.")


def _undeclared(name: str, records: Records, is_everyones: bool) -> Found:
    if named := next((each for each in records if not each.is_for_all), None):
        message = (
            f"gres.conf gives {quote(name)} to {{nodes}}, whose Gres has none, so no job can ask for it."
        )
        fix = f"Add {name}:{sum(each.count for each in records)} to the node's Gres, or remove this line."
        yield named, Problem("gres-mismatch", "warning", message, fix)
    elif is_everyones and records and records[0].files:
        message = (
            f"This line is for every node, also {{nodes}}, whose Gres has no {quote(name)}. "
            "slurmd will not start where the device file is missing."
        )
        fix = (
            "Start the line with NodeName= and the nodes that have the device, and declare it in their Gres."
        )
        yield records[0], Problem("gres-mismatch", "warning", message, fix)


def _declared(nodes: Nodes, name: str, records: Records, detects: bool, release: str) -> Found:
    if name == "gpu" and all(each.files for each in records):  # One with no File has its own finding.
        yield from _gpus(nodes.gres[name], records, detects)
    for record in records if nodes.layout and nodes.gres[name].total() else ():
        cores = record.line.option("Cores") or record.line.option("CPUs") or ""
        if nodes.layout and record.files and (problem := _cores(cores, nodes.layout, release)):
            yield record, problem
            break


def _gpus(wanted: Counter[str], records: Records, detects: bool) -> Found:
    has: Counter[str] = Counter()
    for each in records:
        has["" if "" in wanted else each.type] += each.count  # A Gres with no type takes GPUs of any.
    first = records[0] if records else None
    lacking, spare = wanted - has, has - wanted
    counts = f"Gres declares {_as_gres(wanted)}, and gres.conf has {_as_gres(has)}"
    fix = "Make the two agree, in count and in Type."
    if lacking and not detects:
        if not records:
            fix = (
                "In gres.conf, add these nodes to the NodeName of a line for their GPUs, "
                "or add AutoDetect=nvidia, or a line such as: Name=gpu File=/dev/nvidia[0-3]"
            )
        yield first, Problem("gres-mismatch", "error", f"{_INVALID}: {counts}.", fix)
    elif spare:
        message = f"No job can use {_as_gres(spare)} of {{nodes}}: {counts}."
        yield first, Problem("gres-mismatch", "warning", message, fix)


def _as_gres(counts: Counter[str]) -> str:
    items = [":".join(filter(None, ("gpu", type, str(count)))) for type, count in counts.items()]
    return quote(",".join(items)) if items else "no GPU for it"


def _cores(text: str, layout: Layout, release: str) -> Problem | None:
    """Only a warning, since a node registers with its machine's layout if that is smaller."""
    if not (ranges := gres.numbers_in(text)):
        return None
    total = layout.sockets * layout.cores
    if (last := max(each.stop for each in ranges) - 1) >= total:
        message = f"{_INVALID}: gres.conf names core {last}, and the node's cores are 0-{total - 1}."
        fix = "Give Cores as Slurm numbers them: from 0, socket by socket, and without threads."
        return Problem("gres-mismatch", "warning", message, fix)
    cores = set[int]().union(*ranges)
    sockets = len({core // layout.cores for core in cores})
    if len(cores) == sockets * layout.cores and (sockets in (1, layout.sockets) or release < "25.11"):
        return None
    message = f"{_INVALID}: a device's Cores must be those of one whole socket, or all."
    fix = f"Give one socket's, such as Cores=0-{layout.cores - 1}, or correct Sockets and CoresPerSocket."
    return Problem("gres-mismatch", "warning", message, fix)
