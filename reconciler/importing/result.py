"""What an import comes to, and its two kinds of remark."""

from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Finding, Origin, info, warning
from reconciler.redaction import holds_secret
from reconciler.slurm.conf import parse, split_comment
from reconciler.slurm.files import SlurmFile


@dataclass
class Imported:
    # By path in the cluster's folder: a text, or the data of a YAML file.
    files: dict[str, str | dict[str, Any]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def left_out(self, at: Origin, message: str, fix: str = "") -> None:
        self.findings.append(warning("not-imported", at, message, fix))

    def changed(self, at: Origin, message: str, fix: str = "") -> None:
        self.findings.append(info("changed-by-import", at, message, fix))

    def password(self, at: Origin, key: str) -> None:
        message = f"{key} holds a password, which has no place in Git."
        self.findings.append(warning("password-left-out", at, message, "Supply it from a Secret."))

    def without_passwords(self, file: SlurmFile, fallback: Origin) -> str:
        """A Slurm file, less each directive and comment that holds one."""
        doomed: set[int] = set()
        for line in parse(file):
            if holds_secret(" ".join(f"{key}={value}" for key, value in line.pairs) + f" {line.rest}"):
                self.password(line.origin or fallback, line.key or "This line")
                doomed.update(range(line.line, line.line + line.text.count("\n") + 1))
        kept = [text for number, (text, _) in enumerate(file.lines(), 1) if number not in doomed]
        return "".join(f"{split_comment(text)[0] if holds_secret(text) else text}\n" for text in kept)
