"""Rehearsals of a cluster called demo, from a few strings."""

from textwrap import dedent

from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import fixed
from reconciler.upgrade.rehearsal import Subject, rehearse

SUBJECT = Subject("demo")
PINNED = "compute: {gpusd: {version: 1.0.0}}\n"


def tree_of(*layers, files=None):
    """`layers` become v0.yaml, v1.yaml and so on; `files` are by path from the cluster's folder."""
    names = {f"v{number}.yaml": dedent(text).lstrip("\n") for number, text in enumerate(layers)}
    files = {"cluster.yaml": f"values: [{', '.join(names)}]\n", **names, **(files or {})}
    return MemoryTree({f"demo/{path}": text for path, text in files.items()})


def rehearsed(*layers, files=None, old="8.1"):
    return rehearse(SUBJECT, tree_of(*layers, files=files), old, "8.2")


def found(id, *layers, **options):
    return [finding for finding in rehearsed(*layers, **options).findings if finding.id == id]


def marks(findings):
    return [f"{each.severity} {each.file.removeprefix('demo/')}:{each.line}" for each in findings]


def differences(*layers, **options):
    return {each.subject: (each.before, each.after) for each in rehearsed(*layers, **options).differences}


def fix(tree, old="8.1"):
    """The changed files by path from the cluster's folder. A second run must change nothing."""
    first = fixed(SUBJECT, Draft(tree), rehearse(SUBJECT, tree, old, "8.2"))
    assert fixed(SUBJECT, first, rehearse(SUBJECT, first, old, "8.2")).texts == first.texts
    return {path.removeprefix("demo/"): text for path, text in first.texts.items()}
