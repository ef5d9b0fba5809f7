"""The rules see only keys that slurmcd knows, so silence about any other must not pass for a go."""

from collections.abc import Sequence

from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.keys import VALUES
from reconciler.spec.layers import read_layers
from reconciler.spec.tree import Tree
from reconciler.spec.yamlfile import RETYPE_SPACES


def unseen_keys(spec: ClusterSpec, said: Sequence[Finding]) -> list[Finding]:
    """Unknown keys, and those that a no-break space hides, other than the ones that a rule has named."""
    named = {(each.file, each.line) for each in said if each.id == "config-schema"}
    return [
        each
        for each in spec.findings
        if each.fix == RETYPE_SPACES or (each.id == "unknown-key" and (each.file, each.line) not in named)
    ]


def refuse_foreign_files(spec: ClusterSpec, tree: Tree) -> None:
    # On the helm target, a whole file may be for a wrapper chart's own templates.
    if spec.target == "helm":
        return
    findings = []
    for file in spec.values_files:
        keys = read_layers(tree, [(file, None)], spec.target)[0].entries
        if keys and not any(key in VALUES.keys for key in keys):
            message = "No key of this file is one of SUNK's values, so nothing in it can be rehearsed."
            fix = "Give the values of SUNK's slurm chart, and mind the keys' letter case."
            findings.append(error("unknown-key", Origin(file), message, fix))
            findings += [each for each in unseen_keys(spec, ()) if each.file == file]
    if findings:
        raise Refusal(*findings)
