"""What an import comes to, and its remarks: a warning asks for something to be done."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Finding, Origin, first_few, info, warning
from reconciler.redaction import holds_secret
from reconciler.slurm.conf import Directive, parse, split_comment
from reconciler.slurm.files import SlurmFile


@dataclass
class Imported:
    # By path in the cluster's folder: a text, or the data of a YAML file.
    files: dict[str, str | dict[str, Any]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # By path: lines for a comment at the top of a YAML file.
    comments: dict[str, list[str]] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set, repr=False)

    def left_out(self, at: Origin, message: str, fix: str = "") -> None:
        self._once(warning("not-imported", at, message, fix))

    def not_needed(self, at: Origin, message: str) -> None:
        self.findings.append(info("not-imported", at, message))

    def to_review(self, at: Origin, message: str, fix: str) -> None:
        self._once(warning("review-after-import", at, message, fix))

    def changed(self, at: Origin, message: str, fix: str = "") -> None:
        self.findings.append(info("changed-by-import", at, message, fix))

    def password(self, at: Origin, key: str) -> None:
        message = f"{key} holds a password, so it is left out: the spec goes into Git."
        fix = "If the cluster needs it, put it in a Kubernetes Secret."
        self.findings.append(warning("password-left-out", at, message, fix))

    def _once(self, finding: Finding) -> None:
        """Many lines may give the same cause, as when an option is on every node's."""
        if finding.message not in self._said:
            self._said.add(finding.message)
            self.findings.append(finding)

    def without_passwords(self, file: SlurmFile, fallback: Origin) -> str:
        """A Slurm file, less each directive and comment that holds one."""
        doomed: set[int] = set()
        for line in parse(file):
            if holds_secret(" ".join(f"{key}={value}" for key, value in line.pairs) + f" {line.rest}"):
                self.password(line.origin or fallback, line.key or "This line")
                doomed.update(range(line.line, line.line + line.text.count("\n") + 1))
        kept = [text for number, (text, _) in enumerate(file.lines(), 1) if number not in doomed]
        return "".join(f"{split_comment(text)[0] if holds_secret(text) else text}\n" for text in kept)


def origin_of(line: Directive) -> Origin:
    assert line.origin, "every line that is imported is from a file"
    return line.origin


def first_of(lines: Iterable[Directive]) -> Origin:
    """Where to put one remark about several lines."""
    return min(map(origin_of, lines), key=lambda each: (each.line, each.file))


def listed(names: Iterable[str], most: int = 30) -> str:
    return first_few([name[:100] for name in dict.fromkeys(names)], most)
