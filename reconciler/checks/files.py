"""Check the files of one /etc/slurm, or one of them alone."""

from reconciler.checks import siblings, topology
from reconciler.checks.gres_conf import check_gres_conf, read_gres_conf
from reconciler.checks.gres_of_nodes import check_gres_of_nodes, check_hosts_are_nodes
from reconciler.checks.hardware import Nodes
from reconciler.checks.kinds import CHECKED_FILES as CHECKED_FILES
from reconciler.checks.lines import check_lines
from reconciler.checks.nodes import check_nodes
from reconciler.checks.report import Problem, Report, blame
from reconciler.checks.settings import check_settings
from reconciler.checks.templates import breaks_as_template, fold_templates
from reconciler.checks.unused import check_unused
from reconciler.findings import Finding, Origin
from reconciler.slurm.conf import Directive, Effective, effective_of
from reconciler.slurm.files import SlurmFiles


def check_files(
    files: SlurmFiles, release: str, fallback: Origin, *, patched_keys: bool = False
) -> list[Finding]:
    """`files` is all of /etc/slurm, and `fallback` stands in for a line with no origin.

    `patched_keys` is for CoreWeave's Slurm, which has a few more keys and whose operator adds files.
    """
    report = Report(release, fallback, patched_keys, all_files=not patched_keys)
    _check(report, files, "slurm.conf")
    return _in_order(report.findings)


def check_plain_files(files: SlurmFiles, main: str, release: str, fallback: Origin) -> list[Finding]:
    """Files that lie in one folder, which may lack some of /etc/slurm. `main` is read as slurm.conf."""
    report = Report(release, fallback, all_files=False)
    _check(report, files, main)
    return _in_order(report.findings)


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line))


def _check(report: Report, files: SlurmFiles, main: str) -> None:
    conf, static = _check_slurm_conf(report, files, main) if main in files else (None, [])
    nodes = {name for each in static for name in each.names}
    cgroup = check_lines(report, files, "cgroup.conf", "cgroup.conf")
    siblings.check_cgroup(report, effective_of(cgroup.directives), conf)
    if "gres.conf" in files:
        _check_gres(report, files, conf, static, nodes)
    check_lines(report, files, "slurmdbd.conf", "slurmdbd.conf")
    if "plugstack.conf" in files:
        siblings.check_plugstack(report, files["plugstack.conf"])
    _check_topology(report, files, conf, nodes)
    report.read |= {"plugstack.conf", "topology.yaml"}
    fold_templates(report, {name: file for name, file in files.items() if name in report.read})


def _check_gres(
    report: Report, files: SlurmFiles, conf: Effective | None, static: list[Nodes], nodes: set[str]
) -> None:
    found = read_gres_conf(report, check_lines(report, files, "gres.conf", "gres.conf"))
    check_gres_conf(report, found, conf, nodes)
    if conf and static:
        check_gres_of_nodes(report, found, conf, static)
        if not conf.get("MaxNodeCount"):  # Which allows nodes that have no line.
            check_hosts_are_nodes(report, found, nodes)


def _check_slurm_conf(report: Report, files: SlurmFiles, main: str) -> tuple[Effective | None, list[Nodes]]:
    """Returns the settings, if they are the whole of a slurm.conf, and the static nodes."""
    ignored = "topologyplugin" if topology.reads_yaml(files, report.release) else ""
    reading = check_lines(report, files, main, "slurm.conf", ignored)
    conf = effective_of(reading.directives)
    name, host = conf.get("ClusterName"), conf.get("SlurmctldHost") or conf.get("ControlMachine")
    # A fragment has neither key, and is blamed for nothing that the rest of slurm.conf may hold.
    whole = bool(name or host if main == "slurm.conf" else name and host) and not reading.missing
    missing = "ClusterName" if host else "SlurmctldHost"
    refused = filter(report.is_refused, reading.directives)
    is_mistyped = any(missing.lower() in each.text.lower() for each in refused)
    if whole and not (name and name.value and host) and not is_mistyped:
        report.error("missing-key", blame(name, host), f"Slurm will not start without {missing}.", "Set it.")
    check_settings(report, conf, whole=whole)
    check_unused(report, conf, whole=whole)
    nodes = check_nodes(report, reading.directives, conf, whole=whole)
    # What a template will say is unknown, so no other file is held against it.
    return (conf if whole and not breaks_as_template(report, main, files[main]) else None), nodes


def _check_topology(report: Report, files: SlurmFiles, conf: Effective | None, nodes: set[str]) -> None:
    if "topology.yaml" in files:
        topology.check_topology_yaml(report, files["topology.yaml"], conf, nodes)
    from_yaml = topology.reads_yaml(files, report.release)
    if conf and not from_yaml and report.release >= "25.05" and report.all_files:
        topology.check_topology_names(report, conf, {"default"})
    in_use = not from_yaml and (conf is None or topology.kind_in_use(conf))
    file = files.get("topology.conf")
    if in_use and file is not None:
        topology.check_topology_conf(
            report, check_lines(report, files, "topology.conf", "topology.conf"), conf, nodes
        )
    elif in_use and conf:
        message = "This TopologyPlugin needs a topology.conf, or slurmctld waits for 60 s and then exits."
        problem = Problem(
            "missing-topology", "error" if report.all_files else "warning", message, "Add the file."
        )
        if not report.patched_keys:
            report.add(blame(conf.get("TopologyPlugin")), problem)
    elif file and file.text.strip():
        cause = (
            "topology.yaml takes its place"
            if from_yaml
            else "TopologyPlugin is not topology/tree or topology/block"
        )
        at = Directive("", "", (), 1, file.origin(1))
        report.warning(
            "no-effect",
            at,
            f"Slurm does not read topology.conf, since {cause}.",
            "Remove the file, or change the settings so that Slurm reads it.",
        )
