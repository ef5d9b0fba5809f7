"""Node, node set and partition lines, and the names by which they refer to each other."""

import re

from reconciler.checks.hardware import Nodes, check_gres_names, check_hardware
from reconciler.checks.memory import check_memory
from reconciler.checks.numbers import integer, minutes
from reconciler.checks.report import Problem, Report, blame, quote, some_of
from reconciler.checks.settings import has_database
from reconciler.checks.values import TRUE
from reconciler.findings import Severity
from reconciler.slurm.conf import Directive, Effective

# A partition that has both ignores the first.
_OUTRANKED = (
    ("DefMemPerCPU", "DefMemPerNode"),
    ("MaxMemPerCPU", "MaxMemPerNode"),
    ("DenyAccounts", "AllowAccounts"),
    ("DenyQos", "AllowQos"),
)


def check_nodes(report: Report, directives: list[Directive], conf: Effective, *, whole: bool) -> list[Nodes]:
    """Returns the nodes that have a NodeName line."""
    _check_duplicates(report, directives)
    _check_default_partition(report, directives)
    static = _static_nodes(report, conf)
    nodes = {name for each in static for name in each.names}
    check_hardware(report, static, conf.items("GresTypes"))
    if whole or conf.get("GresTypes"):
        check_gres_names(report, static, conf.items("GresTypes"))
    # A line that Slurm can't read may be the one that was meant to define a node.
    others = (each for each in directives if each.key.lower() not in ("partitionname", "nodeset"))
    broken = (each for each in others if report.is_refused(each) and re.search("(?i)node", each.text))
    all_known = whole and len(static) == len(conf.nodes) and not any(broken)
    if all_known and static:
        check_memory(report, conf, static)
    limit = conf.get("MaxNodeCount")
    if limit and (most := integer(limit.value)) is not None and most < len(nodes):
        message = f"MaxNodeCount is below the {len(nodes)} nodes that have NodeName lines."
        report.error("conflicting-settings", blame(limit, conf.nodes[-1]), message, "Raise MaxNodeCount.")
    for name, node_set in conf.node_sets.items():
        if name in nodes:
            message = f"The node set {quote(name)} has the name of a node."
            report.error("duplicate-name", node_set, message, "Rename the node set.")
    for partition in conf.partitions.values():
        _check_partition(report, partition, conf, whole)
    _check_members(report, conf, nodes, all_known)
    defaults = [line for line in conf.partitions.values() if (line.option("Default") or "").lower() in TRUE]
    if len(defaults) > 1:
        last = quote(defaults[-1].value)
        message = f"{len(defaults)} partitions have Default=YES, and jobs go to the last, {last}."
        report.warning("two-defaults", blame(*reversed(defaults)), message, "Keep Default=YES on one.")
    return static


def _check_default_partition(report: Report, directives: list[Directive]) -> None:
    """A line of defaults may rightly have Nodes. But it is then written DEFAULT, and partitions follow it."""
    lines = [each for each in directives if each.key.lower() == "partitionname"]
    for line in (each for each in lines if each.value.upper() == "DEFAULT" and each.option("Nodes")):
        if line.value != "DEFAULT" or line is lines[-1]:
            message = (
                "This makes no partition: Slurm takes PartitionName=DEFAULT for defaults of later lines."
            )
            fix = "Give the partition another name, and Default=YES if jobs should go to it."
            report.add(
                line, Problem("reserved-name", "error" if report.all_files else "warning", message, fix)
            )


def _check_duplicates(report: Report, directives: list[Directive]) -> None:
    seen: dict[tuple[str, str], Directive] = {}
    for directive in directives:
        key = directive.key.lower()
        if key == "nodename" and directive.value.upper() == "DEFAULT":
            for option in filter(directive.option, ("NodeAddr", "NodeHostname", "BcastAddr")):
                report.error(
                    "bad-node-line",
                    directive,
                    f"NodeName=DEFAULT can't set {option}.",
                    "Set it for each node.",
                )
        if key not in ("partitionname", "nodeset", "slurmctldhost") or directive.value.upper() == "DEFAULT":
            continue
        name = directive.value.partition("(")[0] if key == "slurmctldhost" else directive.value
        first = seen.setdefault((key, name), directive)
        if first is not directive:
            where = f"at {first.origin}" if first.origin else "by default"
            outcome = "Slurm uses only the first" if key == "nodeset" else "slurmctld will not start"
            message = f"{quote(name)} is also defined {where}, so {outcome}."
            severity: Severity = "warning" if key == "nodeset" else "error"
            report.add(
                blame(directive, first), Problem("duplicate-name", severity, message, "Keep one definition.")
            )


def _static_nodes(report: Report, conf: Effective) -> list[Nodes]:
    static = []
    nodes: set[str] = set()
    for line in conf.nodes:
        names = report.hosts(line, line.value)
        if names is None:
            continue
        if not names or line.value.upper() == "ALL":
            report.error(
                "bad-node-line", line, f"{quote(line.value)} can't be a node's name.", "Name the nodes."
            )
            continue
        repeated = set()
        for name in names:
            if name in nodes:
                repeated.add(name)
            nodes.add(name)
        if repeated:
            report.error(
                "duplicate-name", line, f"{some_of(repeated)} is defined twice.", "Define each node once."
            )
        for option in ("NodeAddr", "NodeHostname", "BcastAddr", "Port"):
            _check_one_each(report, line, option, len(names))
        static.append(Nodes(line, names))
    return static


def _check_one_each(report: Report, line: Directive, option: str, count: int) -> None:
    text = line.option(option)
    if text is None:
        return
    bare_ports = option == "Port" and not text.startswith("[") and ("-" in text or "," in text)
    items = report.hosts(line, f"[{text}]" if bare_ports else text)
    if items is None:
        return
    if len(items) not in (1, count) and (items or option.startswith("Node")):
        message = f"{option} has {len(items)} entries for {count} nodes."
        report.error("bad-node-line", line, message, "Give one entry, or one for each node.")
    elif option == "Port" and not all(port.isdecimal() and 0 < int(port[:9]) < 65_536 for port in items):
        report.error("bad-value", line, f"{quote(text)} is not a port.", "Give numbers from 1 to 65535.")


def _check_partition(report: Report, line: Directive, conf: Effective, whole: bool) -> None:
    for ignored, winner in _OUTRANKED:
        if line.option(ignored) and (line.option(winner) or "ALL").upper() != "ALL":
            report.warning(
                "no-effect", line, f"Slurm ignores {ignored}, since {winner} is set.", "Keep one of the two."
            )
    default, most = (minutes(line.option(key) or "") for key in ("DefaultTime", "MaxTime"))
    if default is not None and most is not None and default > most:
        message = "Slurm ignores DefaultTime, since it is above MaxTime. Jobs get MaxTime by default."
        report.warning("no-effect", line, message, "Lower DefaultTime, or raise MaxTime.")
    fewest, widest = (integer(line.option(key) or "x") for key in ("MinNodes", "MaxNodes"))
    if fewest is not None and widest is not None and fewest > widest:
        message = "No job can start in this partition, since MinNodes is above MaxNodes."
        report.warning("conflicting-settings", line, message, "Lower MinNodes, or raise MaxNodes.")
    mode = (line.option("PreemptMode") or "off").lower()
    if whole and mode != "off" and "none" in conf.value("PreemptType", "none"):
        message = "No job is ever preempted: a partition's PreemptMode does nothing without a PreemptType."
        report.warning("no-effect", line, message, "Set PreemptType and PreemptMode for the cluster too.")
    elif whole and mode == "suspend" and "gang" not in conf.value("PreemptMode").lower():
        message = "A job that is suspended here is never resumed, since the cluster's PreemptMode lacks GANG."
        report.warning("conflicting-settings", line, message, "Add GANG to the cluster's PreemptMode.")
    if whole and (other := line.option("Alternate")) and other not in conf.partitions:
        message = (
            f"There is no partition {quote(other)}, so jobs have nowhere to go while this one is closed."
        )
        report.warning(
            "no-effect", line, message, report.suggest(other, conf.partitions, "Correct Alternate.")
        )
    # Only on a line of defaults does it mean every host.
    if (line.option("AllocNodes") or "").upper() == "ALL" and "allocnodes" in line.text.lower():
        message = "Slurm takes ALL here for a host's name, and so would take no job in this partition."
        report.error("bad-value", line, message, "Remove AllocNodes. Without it, any host may submit.")
    can_resume = conf.value("ResumeProgram") or conf.value("PowerAction")
    if whole and (line.option("PowerDownOnIdle") or "").lower() in TRUE and not can_resume:
        message = "With PowerDownOnIdle, Slurm would wait for ever for nodes that nothing powers up again."
        fix = "Remove it, or set SuspendProgram and ResumeProgram."
        report.error("conflicting-settings", line, message, fix)
    qos = [key for key in ("QOS", "AllowQos", "DenyQos") if (line.option(key) or "ALL").upper() != "ALL"]
    if whole and qos and not has_database(conf):
        fatal = report.release >= "25.11"
        outcome = "slurmctld will not start" if fatal else "this is ignored"
        message = f"Without slurmdbd there is no QOS, so {outcome}."
        fix = f"Turn accounting on, or remove {qos[0]}."
        report.add(line, Problem("conflicting-settings", "error" if fatal else "warning", message, fix))


def _check_members(report: Report, conf: Effective, nodes: set[str], whole: bool) -> None:
    used: set[str] = set()
    for line in conf.partitions.values():
        members = _members(report, line)
        used |= members & conf.node_sets.keys()
        if whole:
            _report_unknown(report, line, (members - nodes).difference(conf.node_sets), conf, fatal=True)
    for name, line in conf.node_sets.items():
        members = _members(report, line)
        if whole:
            _report_unknown(report, line, members - nodes, conf, fatal=name in used)


def _members(report: Report, line: Directive) -> set[str]:
    text = line.option("Nodes") or ""
    if text.upper() == "ALL" or "{" in text:  # feature{gpu} and its like depend on the live cluster.
        return set()
    return set(report.hosts(line, text) or ())


def _report_unknown(
    report: Report, line: Directive, unknown: set[str], conf: Effective, *, fatal: bool
) -> None:
    if unknown:
        message = f"{some_of(unknown)} is not a node set, and has no NodeName line."
        if line.key.lower() == "nodeset":
            message = f"{some_of(unknown)} has no NodeName line, and a node set can't hold another."
        fix = "Correct the name, or add a NodeName line. For pods, name their node set."
        fix = report.suggest(min(unknown), (name for name in conf.node_sets if name not in unknown), fix)
        report.add(line, Problem("unknown-node", "error" if fatal else "warning", message, fix))
