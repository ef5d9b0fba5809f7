"""What the workers' reports come to: a bad commit, warnings, and drains that no runner will lift."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from reconciler.components.health.checks import FOLDER, SETTINGS, Checks
from reconciler.components.health.reports import Complaint, Report, drained_by, report_of
from reconciler.findings import Finding, Origin, counted, error, first_few, warning
from reconciler.slurm import power
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.node import OURS, Node

_CLOSED = {"DRAIN", "DOWN", "FAIL"}


@dataclass(frozen=True, kw_only=True)
class Round:
    """One look at the nodes, beside the checks that they should be running."""

    checks: Checks
    files: SlurmFiles
    nodes: Mapping[str, Node]
    # The node set of each node that has a pod.
    set_of: Mapping[str, str]
    at: Origin

    @cached_property
    def reports(self) -> dict[str, Report]:
        return {name: report_of(node) for name, node in sorted(self.nodes.items()) if name in self.set_of}

    @property
    def cap(self) -> int:
        return self.checks.cap(len(self.nodes))

    @cached_property
    def room(self) -> int:
        return max(self.cap - sum(bool(drained_by(node)) for node in self.nodes.values()), 0)

    @cached_property
    def sick_in_service(self) -> list[str]:
        return [
            name
            for name, report in self.reports.items()
            if report.is_sick and not self.nodes[name].states & _CLOSED
        ]

    def silent(self, names: Collection[str]) -> list[str]:
        """Those that have yet to report on these checks."""
        stamp = self.checks.stamp
        return [name for name, report in self.reports.items() if name in names and report.stamp != stamp]

    def line_of(self, check: str) -> Origin:
        file = self.files.get(f"{FOLDER}/{check}") or self.files[SETTINGS]
        return file.origin(1) or self.at


def bad_check(now: Round, before: Checks, files_before: SlurmFiles) -> Finding | None:
    """A new or changed check that fails on more nodes than may be drained, or leaves a set with none."""
    awake = sum(not power.is_resting(node) for node in now.nodes.values())
    for check in now.checks.changed_since(before):
        judged = {name for name in now.reports if not _is_known_to_be_sick(now.nodes[name], check)}
        sizes = Counter(now.set_of[name] for name in judged)
        failing = {
            name: complaint.text
            for name, report in now.reports.items()
            if name in judged and report.stamp == now.checks.stamp
            for complaint in report.complaints
            if complaint.check == check and complaint.fails
            if not (complaint.as_in and complaint.as_in == before.stamp)
        }
        by_set = Counter(now.set_of[name] for name in failing)
        # One sick node is not a bad check, unless there is no other.
        takes_a_set = any(count == sizes[name] > 1 for name, count in by_set.items())
        if len(failing) > now.cap or takes_a_set or len(failing) == awake > 0:
            message = (
                f"Since this change, the health check {check} fails on {len(failing)} of "
                f"{counted(len(now.nodes), 'node')}. On {min(failing)} it says: {failing[min(failing)]}"
            )
            fix = (
                "Correct the check. If the nodes really are faulty, "
                "drain them yourself and run `slurmcd retry`."
            )
            return error("health-check-fails", _edited_line(now, check, files_before), message, fix)
    return None


def _is_known_to_be_sick(node: Node, check: str) -> bool:
    """An admin, Slurm or another check has taken it out of service."""
    return bool(node.states & _CLOSED) and drained_by(node) != check and not node.reason.startswith(OURS)


def _edited_line(now: Round, check: str, before: SlurmFiles) -> Origin:
    own = f"{FOLDER}/{check}"
    shared = [
        path
        for path in now.files
        if path.startswith(f"{FOLDER}/") and path.partition("/")[2] not in now.checks.versions
    ]
    for path in [own, *shared] if own in now.files else [SETTINGS]:
        known = {text for text, _ in before.get(path, SlurmFile("")).lines()}
        for text, at in now.files[path].lines():
            if at and text not in known and (path != SETTINGS or text.startswith("DISK_")):
                return at
    return now.line_of(check)


def warnings(now: Round) -> Iterator[Finding]:
    """One for each check and verdict, however many nodes share it."""
    found: dict[tuple[str, bool], dict[str, Complaint]] = defaultdict(dict)
    for name, report in now.reports.items():
        for each in (each for each in report.complaints if each.check in now.checks.versions):
            found[each.check, each.fails][name] = each
    for (check, fails), where in sorted(found.items()):
        first = min(where)
        said = f"on {first_few([*where], 5)}. On {first} it says: {where[first].text}"
        if fails:
            fix = "Repair the nodes. One that the check has drained comes back once it passes."
            yield warning("worker-unhealthy", now.line_of(check), f"Health check {check} fails {said}", fix)
        else:
            fix = "Look at those nodes, or at the check. A warning drains no node, and resumes none."
            yield warning("health-warning", now.line_of(check), f"Health check {check} warns {said}", fix)
    if now.sick_in_service and not now.room:
        message = (
            f"Health checks have already drained as many as they may, {counted(now.cap, 'node')}. "
            f"So jobs still go to {first_few(now.sick_in_service, 5)}, where one fails too."
        )
        at = now.files[SETTINGS].origin(2) or now.at
        yield warning("health-cap-reached", at, message, "Drain them yourself, or raise health.maxDrained.")


def to_lift(checks: Checks, nodes: Mapping[str, Node]) -> list[str]:
    """Drains that no runner will lift: there is none any more, or Slurm won't wake its node to run it."""
    return [
        name
        for name, node in nodes.items()
        if drained_by(node) and (not checks.stamp or "POWERED_DOWN" in node.states)
    ]


def to_clear(checks: Checks, nodes: Mapping[str, Node]) -> list[str]:
    """Reports of checks that are gone, or of a pod that is."""
    return [
        name
        for name, node in nodes.items()
        if report_of(node).stamp and (not checks.stamp or "POWERED_DOWN" in node.states)
    ]
