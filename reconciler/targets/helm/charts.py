"""The `charts` of cluster.yaml: checked, and in the order in which they are applied."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from reconciler.findings import Finding, Origin, Refusal, did_you_mean, error
from reconciler.spec import sunk_versions
from reconciler.spec.bases import path_in
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.settings import DNS_LABEL
from reconciler.spec.value import Value

MAX_CHARTS = 20
EXACT_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})\.\d+(?:-[\w.-]+)?(?:\+[\w.-]+)?", re.ASCII)

_ADDRESS = r"[A-Za-z0-9][\w.:-]*(?:/[\w.~%+/-]*)?"
# None of these can start with a dash or hold a login.
_TEXTS = {
    "name": (rf"(?=.{{1,53}}$){DNS_LABEL}", "up to 53 lower-case letters, digits and inner dashes"),
    "namespace": (rf"(?=.{{1,63}}$){DNS_LABEL}", "up to 63 lower-case letters, digits and inner dashes"),
    "path": (r".+", "the chart's folder or .tgz, from this file"),
    "chart": (r"[A-Za-z0-9][\w.-]*", "the chart's name in its repository"),
    "repository": (rf"(?:https?|oci)://{_ADDRESS}", "an https:// or oci:// address with no login in it"),
    "version": (EXACT_VERSION.pattern, "one exact version, such as 8.2.0"),
}
_LISTS = ("values", "skipHooks")
_EXAMPLE = "Write `{name: slurm, path: FOLDER}`, or `{name: slurm, repository: URL, version: 8.2.0}`."


@dataclass(frozen=True, kw_only=True)
class Chart:
    # Of the release.
    name: str
    namespace: str
    origin: Origin
    # In the repository; or else the next three say where it is.
    path: str | None
    repository: str
    chart: str
    version: str
    # In the order of merging, each with the line that names it.
    values: tuple[tuple[str, Origin], ...]
    skip_hooks: frozenset[str]

    @property
    def role(self) -> str:
        """`sunk` for SUNK's operator and `slurm` for its cluster, by the chart's name or the release's."""
        return next((each for each in (self.chart, self.name) if each in ("sunk", "slurm")), "")


def charts_of(spec: ClusterSpec) -> list[Chart]:
    listed = spec.settings.get("charts")
    if not 0 < len(listed.elements) <= MAX_CHARTS:
        at = listed.origin or spec.settings.get("target").origin or spec.origin
        raise Refusal(_bad(at, f"The helm target needs `charts`, a list of 1 to {MAX_CHARTS}.", _EXAMPLE))
    if found := [finding for entry in listed.elements for finding in _faults(entry, spec.origin)]:
        raise Refusal(*found)
    charts = _in_order([_chart(spec, entry) for entry in listed.elements])
    if found := [*_clashes(spec, charts), *_version_errors(spec, charts)]:
        raise Refusal(*found)
    return charts


def _bad(at: Origin, message: str, fix: str) -> Finding:
    return error("bad-chart", at, message, fix)


def _faults(entry: Value, fallback: Origin) -> Iterator[Finding]:
    at, keys = entry.origin or fallback, entry.entries
    for key, value in keys.items():
        if key in _TEXTS and not re.fullmatch(_TEXTS[key][0], value.text, re.ASCII):
            yield _bad(value.origin or at, f"This can't be a chart's {key}.", f"Write {_TEXTS[key][1]}.")
        elif key in _LISTS and not all(isinstance(each.data, str) for each in _items(value)):
            yield _bad(value.origin or at, f"{key} must be a list of names.", f"Write `{key}: [a, b]`.")
        elif key not in (known := [*_TEXTS, *_LISTS]):
            fix = did_you_mean(key, known, f"Use {', '.join(known)}.")
            yield _bad(value.origin or at, f"A chart has no key {key[:40]}.", fix)
    sources = keys.keys() & {"path", "repository", "version", "chart"}
    if "name" not in keys or not (sources == {"path"} or sources - {"chart"} == {"repository", "version"}):
        yield _bad(at, "A chart needs a name, and either a path or a repository and a version.", _EXAMPLE)


def _items(value: Value) -> list[Value]:
    return value.elements if value.is_null or isinstance(value.data, list) else [value]


def _chart(spec: ClusterSpec, entry: Value) -> Chart:
    at, name = entry.origin or spec.origin, entry.get("name").text
    path = path_in(given, at) if (given := entry.get("path")).text else None
    chart = Chart(
        name=name,
        namespace=entry.get("namespace").text or spec.namespace,
        origin=at,
        path=path,
        repository=entry.get("repository").text,
        chart=posixpath.basename(path) if path else entry.get("chart").text or name,
        version=entry.get("version").text,
        values=tuple((path_in(each, at), each.origin or at) for each in _items(entry.get("values"))),
        skip_hooks=frozenset(each.text for each in _items(entry.get("skipHooks"))),
    )
    if chart.role != "slurm":
        return chart
    if chart.values:
        message = "The slurm chart gets the cluster's own values, so that they are checked."
        raise Refusal(_bad(chart.values[0][1], message, "Move these to `values` at the top of this file."))
    return replace(chart, values=tuple((file, at) for file in spec.values_files))


def _in_order(charts: list[Chart]) -> list[Chart]:
    """As listed, but that the slurm chart waits for the operator."""
    roles = [chart.role for chart in charts]
    if "slurm" in roles and "sunk" in roles and roles.index("slurm") < roles.index("sunk"):
        charts.insert(roles.index("slurm"), charts.pop(roles.index("sunk")))
    return charts


def _clashes(spec: ClusterSpec, charts: list[Chart]) -> Iterator[Finding]:
    for number, chart in enumerate(charts):
        for earlier in charts[:number]:
            if earlier.name == chart.name or (chart.role and earlier.role == chart.role):
                message = f"{chart.role or chart.name} is listed at line {earlier.origin.line} too."
                yield _bad(chart.origin, message, "Keep one of the two, or rename one.")
        if chart.role == "slurm" and chart.namespace != spec.namespace:
            message = f"The slurm chart goes into the cluster's namespace, which is {spec.namespace}."
            yield _bad(chart.origin, message, "Set `namespace` at the top of this file instead.")


def _version_errors(spec: ClusterSpec, charts: list[Chart]) -> Iterator[Finding]:
    """`sunk` chooses the checks, so a chart that moves on without it would be upgraded unchecked."""
    matches = {chart.role: (chart, EXACT_VERSION.fullmatch(chart.version)) for chart in charts}
    versions = {role: (int(match[1]), int(match[2])) for role, (_, match) in matches.items() if match}
    if "slurm" not in versions or not (release := sunk_versions.of_chart(*versions["slurm"])):
        return
    chart, version = matches["slurm"][0], versions["slurm"]
    if spec.sunk not in sunk_versions.fitting_chart(*version):
        message = f"The slurm chart is {chart.version}, and the values are checked as SUNK {spec.sunk}'s."
        yield error("chart-version", chart.origin, message, f'Set `sunk: "{release}"` in the same commit.')
    if versions.get("sunk", version) < version:
        message = f"The slurm chart, {chart.version}, is newer than the operator that would run it."
        yield error("chart-version", chart.origin, message, "Raise the sunk chart's version too.")
