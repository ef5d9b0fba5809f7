"""Check the files of one /etc/slurm."""

from reconciler.findings import Finding, Origin, error
from reconciler.slurm.conf import read
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.keys import canonical, keys_of


def check_files(
    files: SlurmFiles, release: str, fallback: Origin, *, patched_keys: bool = False
) -> list[Finding]:
    """`fallback` stands in for a line with no origin. `patched_keys` allows those of CoreWeave's Slurm."""
    findings = []
    for directive in read(files).directives:
        at = directive.origin or fallback
        key = canonical(directive.key, release)
        if directive.is_include or (patched_keys and directive.key.lower().startswith(("sunk", "slurmjob"))):
            continue
        if key is None:
            findings.append(error("unknown-key", at, f"Slurm {release} has no such key.", "Remove the line."))
        elif directive.options and not keys_of(release, key):
            findings.append(error("two-directives", at, "Two directives share a line.", "Split the line."))
    return findings
