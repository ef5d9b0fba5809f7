"""Reports the keys that a user has set and the chosen target does not act on."""

from collections.abc import Iterator, Sequence

from reconciler.findings import Finding, Origin, first_few, info, warning
from reconciler.spec.shapes import Shape
from reconciler.spec.value import Value

_LISTED = 6
# Warnings about values that are right for SUNK.
_OF_NATIVE = ("no-pod-owners", "part-not-run", "patched-key-dropped", "topology-plugin-dropped")
_MISPLACED = {
    "autoPartition": "Move it to partitions.auto, which is compute.autoPartition in 7.x.",
    "cacheDropper": "Move it to compute.cacheDropper.",
}


def without_effect(tree: Value, table: Shape, target: str) -> list[Finding]:
    """One finding for each top-level section; only a note where the user has just switched things off."""
    findings = []
    for section, value in tree.entries.items():
        shape = table.below(section)
        idle = list(_idle(value, shape, (section,), target, True)) if shape else []
        if not idle:
            continue
        names = [".".join(path) for path, _ in idle]
        verb, pronoun = ("has", "it") if len(idle) == 1 else ("have", "them")
        message = f"{first_few(names, _LISTED)} {verb} no effect on the {target} target."
        fix = _MISPLACED.get(section, f"Remove {pronoun}, unless another target reads this file too.")
        live = [each for _, each in idle if not _is_off(each) or section in _MISPLACED]
        if at := (live[0] if live else idle[0][1]).origin:
            findings.append((warning if live else info)("no-effect", at, message, fix))
    return findings


def only_for_native(findings: Sequence[Finding], tree: Value, table: Shape) -> list[Finding]:
    """For SUNK's values with no cluster.yaml, and so no target: one note stands for those warnings."""
    sections = {key: each for key, each in tree.entries.items() if key not in _MISPLACED}
    idle = without_effect(Value(sections), table, "native")
    folded = [each for each in findings if each in idle or each.id in _OF_NATIVE]
    if not folded:
        return list(findings)
    names = [".".join(path) for path, _ in idle_keys(Value(sections), table, "native")]
    message = "With no cluster.yaml, this is checked as SUNK's values. On slurmcd's native target, "
    message += f"{first_few(names, _LISTED)} would have no effect." if names else "a part would not work."
    first = min(folded, key=lambda each: each.line)
    fix = "Nothing, if SUNK runs them. To move to the native target, `slurmcd import NAME FILE` says more."
    note = info("no-effect", Origin(first.file, first.line), message, fix)
    return [*(each for each in findings if each not in folded), note]


def idle_keys(tree: Value, table: Shape, mark: str) -> Iterator[tuple[tuple[str, ...], Value]]:
    """Those that the table marks with `@`, and not with this."""
    for section, value in tree.entries.items():
        if shape := table.below(section):
            yield from _idle(value, shape, (section,), mark, True)


def _idle(
    value: Value, shape: Shape, path: tuple[str, ...], target: str, inherited: bool
) -> Iterator[tuple[tuple[str, ...], Value]]:
    """The highest keys below which nothing has effect."""
    acts = inherited if shape.targets is None else target in shape.targets
    # Rendering has a finding of its own for a node definition's nodeSelector.
    if value.is_null or value.data == {} or (path[:2], path[3:]) == (("compute", "nodes"), ("nodeSelector",)):
        return
    if not acts and not any(target in (below.targets or ()) for _, below in shape.rows()):
        yield path, value
        return
    for key, each in value.entries.items():
        if below := shape.below(key):
            yield from _idle(each, below, (*path, key), target, acts)


def _is_off(value: Value) -> bool:
    return value.data is False or value.get("enabled").data is False
