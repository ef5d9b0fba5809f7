"""From what helm prints to the objects of one chart: hooks sorted out, and made-up values set apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from reconciler.findings import Finding, Origin, Refusal, error, info, warning
from reconciler.redaction import hide
from reconciler.render.rendered import Object
from reconciler.spec.passwords import passwords_in
from reconciler.spec.yamlfile import parse_yaml
from reconciler.targets.helm.charts import Chart
from reconciler.targets.helm.generated import NotRepeatable, as_stored, with_placeholders
from reconciler.targets.helm.program import HelmSaysNo, Job, NoSuchChart, template_twice

HOOK = "helm.sh/hook"
_ON_THE_WAY_IN = {"pre-install", "post-install", "pre-upgrade", "post-upgrade"}
# A name goes into the path of a request.
_NAME = re.compile(r"(?!\.\.?$)[\w.:@+-]+", re.ASCII)


@dataclass(frozen=True)
class Output:
    # Each with placeholders, and as it was first rendered.
    objects: list[tuple[Object, Object]]
    findings: list[Finding]


@lru_cache(maxsize=128)
def output_of(chart: Chart, job: Job) -> Output:
    """Remembered, so that a pass over the same inputs runs no helm. Don't change the result."""
    findings: list[Finding] = []
    try:
        first, second = (list(_objects(chart, text)) for text in template_twice(job))
    except HelmSaysNo as said:
        # Raised, and so not remembered: a missing dependency may yet be published.
        raise Refusal(_failure(chart, job, said)) from None
    kept = [each for each in first if _is_applied(chart, each, findings)]
    again = [each for each in second if _is_applied(chart, each, [])]
    if len(kept) != len(again):
        return Output([], [_not_repeatable(chart, "its number of objects")])
    objects = []
    for one, other in zip(kept, again, strict=True):
        mixed: list[str] = []
        try:
            objects.append((with_placeholders(one, other, mixed), one))
        except NotRepeatable as path:
            findings.append(_not_repeatable(chart, f"{path} of a {one['kind']}"))
        for path_of_text in mixed:
            message = (
                f"{path_of_text} of {_label(one)} is in part generated, so it keeps its live text, "
                "and a change to its other lines is never applied."
            )
            fix = "Give the generated part a fixed value, or an existing Secret."
            findings.append(warning("generated-text-kept", chart.origin, message, fix))
    return Output(objects, findings)


def _label(found: Object) -> str:
    return f"{found['kind']}/{found['metadata']['name']}"


def _objects(chart: Chart, text: str) -> Iterator[Object]:
    # What comes before the first document is helm's own talk.
    for document in re.split(r"(?m)^---[ \t\r]*$", text)[1:]:
        source = match[1] if (match := re.search(r"(?m)^# Source: (\S+)", document)) else "a template"
        try:
            found = parse_yaml(source, document)[0].plain() or {}
        except Refusal as refusal:
            raise _bad_object(chart, source, refusal.findings[0].message) from None
        for each in found.get("items") or [] if found.get("kind") == "List" else filter(None, [found]):
            yield _tidied(chart, source, each)


def _tidied(chart: Chart, source: str, found: Object) -> Object:
    metadata = found.get("metadata") if isinstance(found, dict) else None
    if not isinstance(metadata, dict) or not all(
        isinstance(metadata.get(key) or {}, dict) for key in ("labels", "annotations")
    ):
        raise _bad_object(chart, source, "Its metadata is missing or malformed.")
    metadata = {key: value for key, value in metadata.items() if value}
    if HOOK in metadata.get("annotations", {}):
        metadata.setdefault("name", metadata.get("generateName"))
    group, _, version = str(found.get("apiVersion") or "").rpartition("/")
    names = [
        found.get("kind"),
        group or version,
        version,
        metadata.get("name"),
        metadata.get("namespace", "x"),
    ]
    if not all(isinstance(each, str) and _NAME.fullmatch(each) for each in names):
        raise _bad_object(chart, source, "It needs an apiVersion, a kind and a plain name.")
    return as_stored({key: value for key, value in found.items() if key != "status"} | {"metadata": metadata})


def _bad_object(chart: Chart, source: str, why: str) -> Refusal:
    message = f"What {source} makes can't be applied. {why}"
    return Refusal(error("chart-failed", chart.origin, message, "Correct the template or its values."))


def _is_applied(chart: Chart, found: Object, findings: list[Finding]) -> bool:
    """A hook that only has to exist is an object like any other. One that has to run is never run."""
    annotations, name = found["metadata"].get("annotations", {}), found["metadata"]["name"]
    if HOOK not in annotations:
        return True
    if name in chart.skip_hooks:
        return False
    events = {each.strip() for each in str(annotations[HOOK]).split(",")}
    what = f"{_label(found)} is a {', '.join(sorted(events))} hook of {chart.name}"
    if not events & _ON_THE_WAY_IN:
        findings.append(info("hook-skipped", chart.origin, f"{what}, and is left out."))
        return False
    if found["kind"] in ("Job", "Pod") or "hook-succeeded" in str(annotations.get(f"{HOOK}-delete-policy")):
        fix = f"Turn it off in the values, or do its work yourself and add {name} to the chart's skipHooks."
        findings.append(error("hook-refused", chart.origin, f"{what}, and slurmcd runs no hooks.", fix))
        return False
    return True


def _not_repeatable(chart: Chart, what: str) -> Finding:
    message = f"Chart {chart.name} makes up {what} anew each time, so the cluster would never stop changing."
    return error("chart-not-repeatable", chart.origin, message, "Give it a fixed value.")


def _failure(chart: Chart, job: Job, failure: HelmSaysNo) -> Finding:
    at, said = chart.origin, str(failure)
    passwords: list[str] = []
    for number, ((path, _), content) in enumerate(zip(chart.values, job.values, strict=True), 1):
        said = said.replace(f"values-{number}.yaml", path)
        passwords += [each.text for _, each in passwords_in(parse_yaml(path, content.decode())[0])]
    place = re.search(r"[\w.-]+/(templates/[\w./-]+):(\d{1,9})", said)
    if place and f"chart/{place[1]}" in dict(job.chart) and "/charts/" not in said:
        at = Origin(f"{chart.path}/{place[1]}".lstrip("/"), int(place[2]))
    message = f"helm can't render {chart.name}: {' '.join(hide(said, passwords).split())[:600]}"
    if isinstance(failure, NoSuchChart):
        return error("chart-not-found", at, message, "Correct the dependency in the chart's Chart.yaml.")
    return error("chart-failed", at, message, "Correct the values or the chart.")
