"""Values where people keep them: in an Argo CD Application, a Flux HelmRelease or Slinky's Controller."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from reconciler.findings import Finding, Origin, Refusal, error, first_few, info, warning
from reconciler.spec.foreign import are_slurms
from reconciler.spec.merge import replaced
from reconciler.spec.text import read_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value
from reconciler.spec.yamlfile import as_one, parse_documents, parse_embedded, parse_yaml

WHAT_IS_READ = (
    "Give a slurm.conf, the values of SUNK's or Slinky's slurm chart, an Argo CD Application or a Flux "
    "HelmRelease that holds them, or a Controller of Slinky's."
)
_APPLICATION, _HELM_RELEASE = ("argoproj.io", "Application"), ("helm.toolkit.fluxcd.io", "HelmRelease")
_CONTROLLER = ("slinky.slurm.net", "Controller")
_GROUPS = {kind: group for group, kind in (_APPLICATION, _HELM_RELEASE, _CONTROLLER)}
# Helm's, Jinja's or Terraform's marks, where a key or a value should start.
_TEMPLATE = re.compile(r"\s*+(?:- ++)?(?:[\w./-]++: ++)?(?:\{[{%]|%\{)")
_MOST_PARAMETERS = 1000
# The maps that a chart prints into Slurm's files.
_SETTINGS = {"extraConfMap", "configMap", "slurmConfig"}


@dataclass
class Contents:
    """What one file says of a cluster."""

    # In the order of merging.
    layers: list[Value] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The manifest that holds them, if any, and what it says of the Helm release.
    manifest: Value = NULL
    chart: str = ""
    version: Value = NULL
    release: Value = NULL
    namespace: Value = NULL

    @property
    def is_controller(self) -> bool:
        return _kind(self.manifest) == _CONTROLLER

    def unread(self, what: str, where: Value) -> None:
        message = f"The values in {what} can't be read from here, and are left out."
        fix = "Put them in a file of this repository, and list that under `values` in cluster.yaml instead."
        self.findings.append(warning("values-not-read", _at(where), message, fix))


def contents_of(tree: Tree, path: str, text: str) -> Contents:
    documents, findings = _documents(path, text)
    manifests = [each for document in documents for each in _manifests_in(document)]
    if not manifests:
        return Contents([as_one(path, documents)], findings)
    found = [each for manifest in manifests for each in _releases_in(tree, manifest, manifests)]
    ours = [each for each in found if each.chart == "slurm" or any(map(are_slurms, each.layers))]
    ours += [Contents(manifest=each) for each in manifests if _kind(each) == _CONTROLLER]
    if len(ours) > 1:
        message = (
            f"This file holds several clusters: {first_few([_name(each.manifest) for each in ours], 4)}."
        )
        raise Refusal(error("not-a-spec", _at(ours[1].manifest), message, "Give each a file of its own."))
    if not ours:
        for each in manifests:
            if (group := _GROUPS.get(each.get("kind").text, "")) not in ("", _kind(each)[0]):
                message = f"This file holds {_name(each)}, whose apiVersion is not of {group}."
                raise Refusal(error("not-a-spec", _at(each), message, WHAT_IS_READ))
        charts = {id(each.manifest): f" of the chart {each.chart[:60]}" for each in found if each.chart}
        named = first_few([_name(each) + charts.get(id(each), "") for each in manifests], 4)
        message = f"This file holds {named}, and no Slurm cluster that slurmcd can read."
        raise Refusal(error("not-a-spec", _at(manifests[0]), message, WHAT_IS_READ))
    [contents] = ours
    if contents.findings and not contents.layers:
        raise Refusal(*(replace(each, severity="error") for each in contents.findings))
    beside = [
        each for each in manifests if _kind(each)[0] == _CONTROLLER[0] and each is not contents.manifest
    ]
    if beside and contents.is_controller:
        named = first_few([_name(each) for each in beside], 4)
        message = f"Only the Controller's extraConf is checked and imported, and not {named}."
        contents.findings.append(info("unchecked-file", _at(beside[0]), message))
    contents.findings += [each for each in findings if each.id != "helm-versions-differ"]
    return contents


def _documents(path: str, text: str) -> tuple[list[Value], list[Finding]]:
    try:
        return parse_documents(path, text)
    except Refusal as refusal:
        first, lines = refusal.findings[0], text.split("\n")
        # YAML may notice only on the next line.
        near = range(max(first.line - 1, 1), min(first.line, len(lines)) + 1)
        marked = [number for number in near if _TEMPLATE.match(lines[number - 1])]
        if first.id != "yaml-syntax" or not marked:
            raise
        message = "This is a template, which is not YAML until it is filled in."
        fix = "Fill it in, as with `helm template`, and give the result. If the braces are text, quote them."
        raise Refusal(error("template", Origin(path, marked[0]), message, fix)) from None


def _manifests_in(document: Value) -> list[Value]:
    kind = document.get("kind").text
    if not (kind in _GROUPS or (kind and document.get("apiVersion").text)):
        return []
    return document.get("items").elements if kind == "List" else [document]


def _kind(manifest: Value) -> tuple[str, str]:
    return manifest.get("apiVersion").text.rpartition("/")[0], manifest.get("kind").text


def _name(manifest: Value) -> str:
    return f"{manifest.get('kind').text[:40]} {manifest.at('metadata.name').text[:80]}".strip()


def _at(value: Value) -> Origin:
    assert value.origin, "all of a manifest is from a file"
    return value.origin


def _releases_in(tree: Tree, manifest: Value, others: list[Value]) -> Iterator[Contents]:
    spec = manifest.get("spec")
    if _kind(manifest) == _HELM_RELEASE:
        yield _of_flux(manifest, others)
    elif _kind(manifest) == _APPLICATION:
        for source in spec.get("sources").elements or [spec.get("source")]:
            if source.get("chart").text or source.get("helm").entries:
                yield _of_argo(tree, manifest, source)


def _of_argo(tree: Tree, application: Value, source: Value) -> Contents:
    helm = source.get("helm")
    contents = Contents(
        manifest=application,
        chart=_last_part(source.get("chart").text or source.get("path").text.strip("."))
        or _last_part(source.get("repoURL").text),
        version=source.get("targetRevision"),
        release=helm.get("releaseName") if helm.get("releaseName").text else application.at("metadata.name"),
        namespace=application.at("spec.destination.namespace"),
    )
    for name in helm.get("valueFiles").elements:
        # $NAME is the root of another source, which may well be this repository.
        inside = re.sub(r"^\$[^/]+/", "/", name.text)
        path = posixpath.normpath(posixpath.join("/", source.get("path").text, inside)).lstrip("/")
        if (name.text.startswith("$") or source.get("path").text) and tree.fingerprint(path) is not None:
            _add(contents, *parse_yaml(path, read_text(tree, path, name.origin)))
        else:
            contents.unread(name.text[:120], name)
    inline, text = helm.get("valuesObject"), helm.get("values")
    if inline.entries and text.data and text.origin:
        message = "Argo CD ignores `values` beside `valuesObject`."
        contents.findings.append(warning("no-effect", text.origin, message, "Keep one of the two."))
    _add_inline(contents, inline if inline.entries else text)
    for number, parameter in enumerate(helm.get("parameters").elements):
        name, value = parameter.get("name"), parameter.get("value")
        if "[" in name.text or not name.text or number >= _MOST_PARAMETERS or name.text.count(".") > 30:
            contents.unread(f"the parameter {name.text[:80]}", parameter)
        else:
            keys = [each.replace("\\.", ".") for each in re.split(r"(?<!\\)\.", name.text)]
            is_text = parameter.get("forceString").data is True
            typed = (
                value.text if is_text else _as_set(value.text, is_setting=bool(_SETTINGS & {*keys[-2:-1]}))
            )
            contents.layers.append(replaced(Value({}), keys, Value.of(typed, parameter.origin)))
    for parameter in helm.get("fileParameters").elements:
        contents.unread(parameter.get("path").text[:120], parameter)
    return contents


def _as_set(text: str, *, is_setting: bool) -> object:
    """As `helm --set` types it. Unlike a file's, its large numbers are printed in full, as text would be."""
    if listed := re.fullmatch(r"\{([^{}]*)\}", text):
        return [_as_set(each, is_setting=is_setting) for each in listed[1].split(",")]
    if re.fullmatch("0|-?[1-9][0-9]{0,17}", text):
        return text if is_setting and abs(int(text)) >= 10**6 else int(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def _of_flux(release: Value, others: list[Value]) -> Contents:
    spec, name = release.get("spec"), release.at("metadata.name")

    def named(reference: Value) -> Value:
        wanted = (reference.get("kind").text, reference.get("name").text)
        found = (each for each in others if (each.get("kind").text, each.at("metadata.name").text) == wanted)
        return next(found, NULL)

    source, elsewhere = named(spec.get("chartRef")).get("spec"), spec.get("targetNamespace")
    chart = spec.at("chart.spec") if spec.get("chart").entries else source
    version = next(
        (each for key in ("version", "ref.tag", "ref.semver") if (each := chart.at(key)).text), NULL
    )
    by_default = Value.of("-".join(filter(None, (elsewhere.text, name.text))), name.origin)
    contents = Contents(
        manifest=release,
        chart=_last_part(chart.get("chart").text or chart.get("url").text),
        version=version,
        release=spec.get("releaseName") if spec.get("releaseName").text else by_default,
        namespace=elsewhere if elsewhere.text else release.at("metadata.namespace"),
    )
    # These are in the chart's source, where values.yaml is its defaults.
    for file in chart.get("valuesFiles").elements:
        if posixpath.normpath(file.text) != "values.yaml":
            contents.unread(file.text[:120], file)
    for reference in spec.get("valuesFrom").elements:
        text = named(reference).get("data", reference.get("valuesKey").text or "values.yaml")
        if reference.get("kind").text == "ConfigMap" and text.text and not reference.get("targetPath").text:
            _add_inline(contents, text)
        else:
            contents.unread(f"{reference.get('kind').text[:40]} {reference.get('name').text[:80]}", reference)
    _add_inline(contents, spec.get("values"))
    return contents


def _last_part(name: str) -> str:
    return name.rstrip("/").rpartition("/")[2]


def _add_inline(contents: Contents, values: Value) -> None:
    if isinstance(values.data, list):
        fix = "Write `key: value` lines, indented below it."
        raise Refusal(error("wrong-type", _at(values), "Values must be a map of keys, not a list.", fix))
    if values.entries:
        contents.layers.append(values)
    elif values.text:
        _add(contents, *parse_embedded(values))


def _add(contents: Contents, values: Value, findings: list[Finding]) -> None:
    contents.layers.append(values)
    contents.findings += findings
