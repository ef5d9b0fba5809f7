"""A checked spec with what helm makes of its charts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from reconciler.findings import Finding, Origin, Refusal, error, errors_in
from reconciler.kube.ref import Object, Ref
from reconciler.redaction import HIDDEN, redact
from reconciler.render import labels
from reconciler.render.rendered import VOLATILE, Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.passwords import passwords_in
from reconciler.spec.text import read_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml
from reconciler.targets.helm.charts import Chart, charts_of
from reconciler.targets.helm.output import output_of
from reconciler.targets.helm.program import Job
from reconciler.targets.helm.settings import files_from_chart
from reconciler.targets.helm.sources import files_of

CRD = "CustomResourceDefinition"
# By these Helm knows a release's objects, so a release can be handed back to it.
RELEASE = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")


def expand(
    spec: ClusterSpec,
    checked: Rendered,
    tree: Tree,
    flags: tuple[str, ...],
    is_namespaced: Callable[[Object], bool],
) -> Rendered:
    """`details` gets `stages`: for each step, its chart and its number of objects."""
    objects: list[Object] = []
    fresh: dict[str, Object] = {}
    stages: list[tuple[str, int]] = []
    origins: dict[tuple[str, str], Origin] = {}
    findings: list[Finding] = []
    files, slurm = checked.files, None
    outputs = {chart: output_of(chart, _job(chart, tree, flags)) for chart in charts_of(spec)}
    scopes = dict(defined_kinds([each for output in outputs.values() for each, _ in output.objects]))
    for chart, output in outputs.items():
        findings += output.findings
        # A chart's own resources can be applied only once its CRDs are served.
        for crds in (True, False):
            stage = [pair for pair in output.objects if (pair[0]["kind"] == CRD) is crds]
            stages += [(chart.name, len(stage))] if stage else []
            for stable, first in stage:
                scope = scopes.get(kind_of(stable))
                namespaced = scope == "Namespaced" if scope else is_namespaced(stable)
                if stable != first:
                    fresh[str(len(objects))] = _placed(spec, chart, first, namespaced)
                objects.append(_placed(spec, chart, stable, namespaced))
                origins[stable["kind"], stable["metadata"]["name"]] = chart.origin
        if chart.role == "slurm":
            slurm, files = chart.name, files_from_chart([each for each, _ in output.objects], files, findings)
    findings += _given_twice(objects, origins)
    if errors_in(findings):
        raise Refusal(*findings)
    details = {"stages": stages, "slurm": slurm, VOLATILE: fresh}
    return replace(checked, objects=objects, files=files, details=details, findings=findings, origins=origins)


def shown(spec: ClusterSpec, checked: Rendered, tree: Tree) -> Rendered:
    """For printing: with no cluster asked, and no secret in it."""
    rendered = expand(spec, checked, tree, (), lambda found: "namespace" in found["metadata"])
    paths = [path for chart in charts_of(spec) for path, _ in chart.values]
    given = Value([parse_yaml(path, read_text(tree, path))[0] for path in paths])
    passwords = {value.text for _, value in passwords_in(given)}
    objects = [
        each | {"data": dict.fromkeys(each.get("data") or {}, HIDDEN)}
        if each["kind"] == "Secret"
        else _hidden(each, passwords)
        for each in rendered.objects
    ]
    files = {name: replace(file, text=redact(file.text)) for name, file in rendered.files.items()}
    return replace(rendered, objects=objects, files=files)


def _hidden(data: Any, passwords: set[str]) -> Any:
    if isinstance(data, dict):
        return {key: _hidden(each, passwords) for key, each in data.items()}
    if isinstance(data, list):
        return [_hidden(each, passwords) for each in data]
    for password in passwords if isinstance(data, str) else ():
        data = data.replace(password, HIDDEN)
    return data


def kind_of(found: Object) -> tuple[str, str]:
    return Ref.of(found).identity[:2]


def defined_kinds(objects: list[Object]) -> Iterator[tuple[tuple[str, str], str]]:
    """The group and kind that each CRD among them brings, and its scope."""
    for spec in (Value.of(_outline(each)) for each in objects if each["kind"] == CRD):
        yield (spec.get("group").text, spec.get("names", "kind").text), spec.get("scope").text


def _outline(crd: Object) -> Object:
    """Without its schemas, which are large."""
    spec = crd.get("spec")
    return {key: spec[key] for key in spec if key != "versions"} if isinstance(spec, dict) else {}


def _job(chart: Chart, tree: Tree, flags: tuple[str, ...]) -> Job:
    values = []
    for path, named_at in chart.values:
        text = read_text(tree, path, named_at)
        parse_yaml(path, text)  # For an error with a line.
        values.append(text.encode())
    return Job(chart.name, chart.namespace, files_of(chart, tree), tuple(values), flags)


def _placed(spec: ClusterSpec, chart: Chart, found: Object, namespaced: bool) -> Object:
    """Only the object's own metadata is touched, so no pod restarts for being adopted."""
    metadata = dict(found["metadata"])
    namespace = metadata.pop("namespace", chart.namespace)
    metadata |= {"namespace": namespace} if namespaced else {}
    ours = {"app.kubernetes.io/managed-by": "Helm", labels.CLUSTER: spec.name}
    release = dict(zip(RELEASE, (chart.name, chart.namespace), strict=True))
    metadata["labels"] = metadata.get("labels", {}) | ours
    metadata["annotations"] = metadata.get("annotations", {}) | release
    return found | {"metadata": metadata}


def _given_twice(objects: list[Object], origins: dict[tuple[str, str], Origin]) -> Iterator[Finding]:
    seen = set()
    for ref in map(Ref.of, objects):
        if ref.identity in seen:
            message = f"The charts make {ref} twice."
            yield error("chart-failed", origins[ref.kind, ref.name], message, "Turn one of the two off.")
        seen.add(ref.identity)
