"""A cluster's values files: read, unwrapped, merged and checked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from reconciler.findings import Finding, Origin, Refusal, warning
from reconciler.spec import sunk_versions
from reconciler.spec.defaults import defaults
from reconciler.spec.effect import without_effect
from reconciler.spec.effective import SLURM_SECTIONS
from reconciler.spec.foreign import before_slinky_1
from reconciler.spec.keys import VALUES
from reconciler.spec.merge import merge
from reconciler.spec.shapes import Shape
from reconciler.spec.slinky import defaults as slinky_defaults
from reconciler.spec.slinky import keys as slinky_keys
from reconciler.spec.text import read_text
from reconciler.spec.tree import Tree
from reconciler.spec.typecheck import TypeCheck
from reconciler.spec.value import Value
from reconciler.spec.wrappers import Contents, contents_of
from reconciler.spec.yamlfile import parse_yaml

# Not every SUNK version checks the types below these, and no target renders them, so loading goes on.
_COMPONENT_CONFIG = (("syncer", "config"), ("scheduler", "config"))


@dataclass(frozen=True)
class Chart:
    """Whose values these are."""

    name: str
    keys: Shape
    defaults: Value


SUNKS = Chart("SUNK's", VALUES, defaults(sunk_versions.DEFAULT))


def slinkys(release: str) -> Chart:
    return Chart("Slinky's", slinky_keys.VALUES, slinky_defaults.defaults(release))


def read_layers(
    tree: Tree, files: Sequence[tuple[str, Origin | None]], target: str
) -> tuple[Value, list[Finding]]:
    """Merge files of SUNK's values, each given with the line that names it."""
    return merged(tree, read_contents(tree, files, target), target, SUNKS)


def read_contents(tree: Tree, files: Sequence[tuple[str, Origin | None]], target: str) -> list[Contents]:
    found, broken = [], []
    for path, named_at in files:
        try:
            text = read_text(tree, path, named_at)
            if target == "helm":
                # It is given the file as it is, for whatever chart.
                layer, findings = parse_yaml(path, text)
                found.append(Contents([layer], findings))
                continue
            found.append(contents_of(tree, path, text))
            broken += [each for layer in found[-1].layers for each in before_slinky_1(layer, Origin(path))]
        except Refusal as refusal:
            broken += refusal.findings
    if broken:
        raise Refusal(*broken)
    return found


def glance(files: Sequence[Contents]) -> Value:
    """Merged well enough to tell whose they are."""
    layers = [layer for each in files for layer in each.layers]
    return merge(Value({}), *(each.get("slurm") if each.get("slurm").entries else each for each in layers))


def merged(tree: Tree, files: Sequence[Contents], target: str, chart: Chart) -> tuple[Value, list[Finding]]:
    layers, findings = [Value({})], []
    for contents in files:
        findings += contents.findings
        for layer in contents.layers:
            if "slurm" in layer.entries:
                layer = _unwrapped(layer, target, chart, findings)
            findings += emptied_sections(tree, layer, [chart.defaults, *layers])
            layers.append(layer)
    return merge(*layers), findings


def emptied_sections(tree: Tree, layer: Value, earlier: list[Value]) -> list[Finding]:
    lines: dict[str, list[str]] = {}

    def lines_of(path: str) -> list[str]:
        return lines.get(path) or lines.setdefault(path, read_text(tree, path).split("\n"))

    return [*_emptied(layer, earlier, lines_of, ())]


def _emptied(
    value: Value, earlier: list[Value], lines_of: Callable[[str], list[str]], path: tuple[str, ...]
) -> Iterator[Finding]:
    """A heading whose keys are all commented out is null, and so takes a whole section away."""
    for key, each in value.entries.items():
        below = [section for layer in earlier if (section := layer.get(key)).entries]
        if each.entries and below:
            yield from _emptied(each, below, lines_of, (*path, key))
        elif below and each.is_null and each.origin:
            lines = lines_of(each.origin.file)
            is_bare = (
                "".join(lines[each.origin.line - 1 : each.origin.line]).split("#")[0].rstrip().endswith(":")
            )
            # A null keeps the defaults of Slurm's own settings.
            if is_bare and ((*path, key) not in SLURM_SECTIONS or below[-1].origin):
                lost = f"all that {below[-1].origin.file} sets in it" if below[-1].origin else "its defaults"
                message = f"{'.'.join((*path, key))} has nothing below it, which removes {lost}."
                fix = "Remove the line. If you do mean to remove all that, write `null`."
                yield warning("empty-section", each.origin, message, fix)


def _unwrapped(layer: Value, target: str, chart: Chart, findings: list[Finding]) -> Value:
    """What a wrapper chart hands to the `slurm` chart: its own section, and `global` over that."""
    inner = layer.get("slurm")
    if not isinstance(inner.data, dict):
        if inner.is_null:
            return Value(
                {key: each for key, each in layer.entries.items() if key != "slurm"}, "", layer.origin
            )
        return layer
    for key, value in layer.entries.items():
        # On the helm target, other keys are for the wrapper's own templates.
        if key not in ("slurm", "global") and value.origin and (target != "helm" or key in chart.keys.keys):
            message = (
                f"{key} is outside this file's `slurm:` section, so it never reaches {chart.name} chart."
            )
            fix = (
                "Indent it below `slurm:`."
                if key in chart.keys.keys
                else "Remove it, unless Helm reads this file."
            )
            findings.append(warning("no-effect", value.origin, message, fix))
    for path, at in _removed_defaults(inner, chart.defaults, ()):
        message = (
            f"This null removes the default of {'.'.join(path)} in slurmcd and Helm 3. "
            "In a wrapper chart's own values.yaml, Helm 4 keeps the default."
        )
        findings.append(
            warning("helm-versions-differ", at, message, "Set a value, or pass the file with -f.")
        )
    shared = {key: value for key, value in layer.entries.items() if key == "global"}
    return merge(inner, Value(shared, "", inner.origin))


def _removed_defaults(
    value: Value, base: Value, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Origin]]:
    for key, each in value.entries.items():
        if key in base.entries and (*path, key) not in SLURM_SECTIONS:
            if each.is_null and each.origin:
                yield (*path, key), each.origin
            yield from _removed_defaults(each, base.get(key), (*path, key))


def check_values(
    merged: Value, files: Sequence[str], target: str, release: str
) -> tuple[Value, list[Finding]]:
    """The values with the types that keys.py gives them, and warnings."""
    check = TypeCheck(VALUES, files)
    written = check.run(merged)
    findings = check.findings
    if fatal := [finding for path, finding in check.wrong if path[:2] not in _COMPONENT_CONFIG]:
        raise Refusal(*fatal, *(finding for finding in findings if finding.id == "unknown-key"))
    is_checked = sunk_versions.VERSIONS[release].checks_component_config
    findings += [replace(each, severity="error" if is_checked else "warning") for _, each in check.wrong]
    return written, findings + without_effect(written, VALUES, target)
