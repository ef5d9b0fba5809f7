"""What node sets say of themselves, against Slurm's files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.checks.gres_conf import check_gres_conf, read_gres_conf
from reconciler.checks.gres_of_nodes import check_gres_of_nodes
from reconciler.checks.hardware import Nodes, check_hardware
from reconciler.checks.lines import check_lines
from reconciler.checks.memory import check_memory
from reconciler.checks.report import Report
from reconciler.findings import Finding, Origin, error, errors_in
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.keys import DEFAULT_RELEASE, RELEASES


def check_workers(
    files: SlurmFiles,
    sets: Iterable[tuple[str, str, Origin | None]],
    replicas: Mapping[str, int | None] | None = None,
) -> list[Finding]:
    """Each set has its name, its text for `slurmd --conf`, and its line. `replicas` is by name."""
    lines = [conf.parse(SlurmFile(f"NodeName={name} {text}", (at,)))[0] for name, text, at in sets]
    reading = conf.read(files)
    if reading.missing or not lines:
        return []
    view = conf.effective_of(reading.directives)
    fallback = next((line.origin for line in lines if line.origin), Origin("slurm.conf"))
    # The faults of gres.conf itself are for `check_files` to report.
    apart = Report(DEFAULT_RELEASE, fallback)
    found = read_gres_conf(apart, check_lines(apart, files, "gres.conf", "gres.conf"))
    check_gres_conf(apart, found, view, ())
    names = _workers_among(found.by_host, {line.value for line in lines})
    for name, hosts in names.items():
        hosts += _unnamed(hosts, (replicas or {}).get(name) or 0)
    workers = [Nodes(line, names.get(line.value, [""]), is_set=True) for line in lines]
    report = Report(RELEASES[0], fallback)  # What is wrong for the oldest is wrong for all.
    check_hardware(report, workers, view.items("GresTypes"))
    static = [Nodes(line, apart.hosts(line, line.value) or []) for line in view.nodes]
    check_memory(report, view, [*static, *workers])
    if "gres.conf" in files:
        check_gres_of_nodes(report, found, view, workers)
    return [*_missing_gres_types(view, workers), *_bad_options(lines, fallback), *report.findings]


def _bad_options(lines: Sequence[conf.Directive], fallback: Origin) -> Iterator[Finding]:
    """Warnings, since the sets may be someone else's, and the preflight has slurmd's own verdict."""
    report = Report(DEFAULT_RELEASE, fallback)
    file = SlurmFile.from_lines((line.text, line.origin) for line in lines if line.origin)
    check_lines(report, {"sets": file}, "sets", "slurm.conf")
    for each in errors_in(report.findings):
        if each.id in ("bad-value", "unknown-key"):
            message = f"This node set's slurmd will not start: {each.message}"
            yield replace(each, severity="warning", message=message, text="")


def _workers_among(hosts: Iterable[str], sets: set[str]) -> dict[str, list[str]]:
    """By set. A worker is called SET-NUMBER, after a prefix that depends on the target."""
    names: dict[str, list[str]] = {}
    for host in hosts:
        words = re.sub(r"-[0-9]+$", "", host).split("-")
        endings = ("-".join(words[start:]) for start in range(len(words)))
        if name := next((ending for ending in endings if ending in sets), None):
            names.setdefault(name, []).append(host)
    return names


def _unnamed(hosts: Sequence[str], replicas: int) -> list[str]:
    """The workers of a set that gres.conf leaves out, where it names `hosts`. They are numbered from 0."""
    prefix, endings = re.sub(r"-[0-9]+$", "", hosts[0]), {host.rpartition("-")[2] for host in hosts}
    return [f"{prefix}-{number}" for number in range(replicas) if str(number) not in endings]


def _missing_gres_types(view: conf.Effective, workers: Sequence[Nodes]) -> Iterator[Finding]:
    """Slurm drops such a resource in silence."""
    line, known = view.get("GresTypes"), {each.lower() for each in view.items("GresTypes")}
    for each in workers:
        for kind in sorted({name.lower() for name in each.gres} - known - {""}):
            if origin := (line and line.origin) or each.line.origin:
                name = each.line.value
                message = (
                    f"Node set {name} has {kind}, which is not in GresTypes, so no job could ask for it."
                )
                yield error("gres-type-missing", origin, message, f"Add {kind} to GresTypes.")
