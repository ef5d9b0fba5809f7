"""gres.conf by itself: each line, and the lines that one node reads together. Follows Slurm's gres.c."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from reconciler.checks.report import Problem, Report, quote
from reconciler.findings import counted
from reconciler.slurm import gres
from reconciler.slurm.conf import Directive, Effective, Reading


@dataclass(frozen=True, eq=False)
class Record:
    """A `Name=` or `NodeName=` line."""

    line: Directive
    name: str
    type: str
    files: Sequence[str]
    count: int

    @property
    def is_for_all(self) -> bool:
        return self.line.key.lower() == "name"


Records = tuple[Record, ...]


@dataclass
class GresConf:
    autodetect: str = "off"
    for_all: list[Record] = field(default_factory=list)
    by_host: dict[str, list[Record]] = field(default_factory=dict)
    # Whether slurmd can use every line. If not, what a node seems to lack may be on the broken one.
    is_whole: bool = True

    def grouped(self, hosts: Collection[str]) -> dict[Records, list[str]]:
        """Hosts by the lines that they read, so that each mix of lines is looked at once."""
        groups: dict[Records, list[str]] = {}
        for host in hosts:
            groups.setdefault(tuple(self.by_host.get(host, ())), []).append(host)
        return {(*self.for_all, *own): names for own, names in groups.items()}

    def detects(self, records: Records) -> bool:
        own = (each.line.option("AutoDetect") for each in records if not each.is_for_all)
        return next(filter(None, own), self.autodetect).lower() != "off"


def read_gres_conf(report: Report, reading: Reading) -> GresConf:
    found = GresConf(is_whole=not reading.missing)
    for line in reading.directives:
        if line.rest or report.is_refused(line):
            found.is_whole = False
            continue
        key = line.key.lower()
        if key == "autodetect":
            found.autodetect = line.value
        if key not in ("name", "nodename"):
            continue
        several = line.option("MultipleFiles")  # Together they are one device.
        hosts = report.hosts(line, line.value) if key == "nodename" else []
        files = report.hosts(line, line.option("File") or line.option("Files") or several or "")
        if hosts is None or files is None:
            found.is_whole = False
            continue
        name = line.value if key == "name" else line.option("Name") or ""
        count = gres.count_of(line.option("Count") or str(1 if several else len(files) or 1)) or 0
        record = Record(line, name.lower(), line.option("Type") or "", files, count)
        if key == "name":
            found.for_all.append(record)
        for host in dict.fromkeys(hosts):
            found.by_host.setdefault(host, []).append(record)
    return found


def check_gres_conf(report: Report, found: GresConf, conf: Effective | None, nodes: Collection[str]) -> None:
    """`conf` is the whole of slurm.conf, if that is at hand, and `nodes` are those that it names."""
    types = {name.lower() for name in conf.items("GresTypes")} if conf else None
    groups = found.grouped(["", *found.by_host])  # The "" stands for a node that no line names.
    problems: dict[Problem, Directive] = {}  # Each is said once, at its first line.
    for record in dict.fromkeys(each for records in groups for each in records):
        for problem in _of_one_line(record, types):
            problems.setdefault(problem, record.line)
    for records, hosts in groups.items():
        is_read = conf is None or any(host in nodes or not host for host in hosts)
        by_name: dict[str, list[Record]] = {}
        for each in records:
            if each.name and (types is None or each.name in types):
                by_name.setdefault(each.name, []).append(each)
        for alike in by_name.values():
            for at, problem in _together(alike, found.detects(records)):
                problems.setdefault(problem if is_read else problem._replace(severity="warning"), at.line)
    errors = {each: line for each, line in problems.items() if each.severity == "error"}
    found.is_whole &= not errors
    for problem, line in problems.items():
        follows = problem.id == "gres-mismatch" or problem._replace(severity="error") in errors
        if problem in errors or not (errors and follows):
            report.add(line, problem)


def _fatal(cause: str, fix: str) -> Problem:
    return Problem("conflicting-settings", "error", f"slurmd will not start: {cause}.", fix)


def _of_one_line(record: Record, types: set[str] | None) -> Iterator[Problem]:
    line, name = record.line, record.name
    flags = (line.option("Flags") or "").lower().split(",")
    is_unused = types is not None and name not in types
    if not name and not line.option("AutoDetect"):
        yield Problem(
            "no-effect", "warning", "slurmd ignores a line with no Name.", "Add Name=gpu or the like."
        )
    elif name and is_unused:
        message = f"slurmd ignores the lines for {quote(name)}, which is not among slurm.conf's GresTypes."
        yield Problem("no-effect", "warning", message, "Add it to GresTypes.")
    if record.is_for_all and line.option("AutoDetect"):
        message = "slurmd ignores AutoDetect on a line that starts with Name."
        yield Problem("no-effect", "warning", message, "Give it a line of its own, or start with NodeName.")
    several = line.option("MultipleFiles")
    devices = 1 if several else len(record.files)
    if several and (line.option("File") or line.option("Files")):
        yield _fatal("a line has both File and MultipleFiles", "Keep one of them.")
    elif several and len(record.files) < 2 and not is_unused:
        yield _fatal("MultipleFiles names only one file", "Use File.")
    elif devices and record.count != devices and name not in gres.SHARED and not (several and is_unused):
        cause = f"Count is {record.count}, and the line names {counted(devices, 'device')}"
        yield _fatal(cause, "Remove Count. Slurm counts the devices.")
    sets_variables = any(flag.endswith("_env") and flag != "no_gpu_env" for flag in flags)
    if "no_gpu_env" in flags and sets_variables and not is_unused:
        yield _fatal("Flags has no_gpu_env beside a flag that sets a variable", "Keep one of them.")


def _together(records: list[Record], detects: bool) -> Iterator[tuple[Record, Problem]]:
    """`records` are the lines for one resource that one node reads."""
    first, name = records[0], quote(records[0].name)
    for key, has in (("File", attrgetter("files")), ("Type", attrgetter("type"))):
        if odd := next((each for each in records if bool(has(each)) != bool(has(first))), None):
            cause = f"of a node's lines for {name}, some have {key} and some do not"
            yield odd, _fatal(cause, f"Give {key} on all of them, or on none.")
            return
    if len(records) > 1 and not first.files and not first.type:
        yield records[1], _fatal(f"a node has two lines for {name} with no File or Type", "Keep one line.")
    elif first.name == "gpu" and not first.files and not detects:
        message = "slurmd ignores a GPU that has no File, so a node that declares it is drained as invalid."
        fix = "Name the devices, as in File=/dev/nvidia[0-3], or add the line AutoDetect=nvidia."
        yield first, Problem("gres-mismatch", "warning", message, fix)
    uses = Counter(file for each in records for file in each.files)
    if twice := next((file for file, count in uses.items() if count > 1), None):
        message = f"A node's lines for {name} name {quote(twice)} twice. slurmd exits if it needs both."
        last = next(each for each in reversed(records) if twice in each.files)
        yield last, Problem("duplicate-name", "warning", message, "Name each device once.")
