"""Metrics, umask and dynamicFeatures, as they are rendered."""

import pytest

from reconciler.candidate import candidate_of
from reconciler.components.node_labels.live import features_from
from reconciler.slurm.conf import effective
from tests.support.rendering import spec_of

SET = "compute:\n  nodes:\n    cpu:\n      enabled: true\n      replicas: 1\n"


def found(candidate, id):
    return [
        (each.severity, each.file.rpartition("/")[2], each.line)
        for each in candidate.findings
        if each.id == id
    ]


def templates(candidate):
    return [each["spec"]["template"] for each in candidate.rendered.objects if each["kind"] == "StatefulSet"]


@pytest.mark.parametrize(
    ("settings", "plugin"), [("metrics: true", "metrics/openmetrics"), ("metrics: false", ""), ("", "")]
)
def test_metrics_are_on_only_when_asked_for(settings, plugin):
    rendered = candidate_of(spec_of(SET, settings=settings)).rendered
    assert effective(rendered.files).value("MetricsType") == plugin


@pytest.mark.parametrize("release", ["24.11", "25.05"])
def test_metrics_are_refused_where_slurm_has_none(release):
    candidate = candidate_of(spec_of(SET, settings=f'slurm: "{release}"\nmetrics: true\n'))
    assert [(each.id, each.line) for each in candidate.findings if each.severity == "error"] == [
        ("no-metrics", 2)
    ]


def test_private_data_is_named_as_what_keeps_prometheus_out():
    candidate = candidate_of(spec_of(SET, settings="metrics: true", extra="\nPrivateData=jobs\n"))
    assert found(candidate, "no-metrics") == [("warning", "extra.conf", 2)]


@pytest.mark.parametrize("typed", ["0027", '"0027"', '"027"', "027"])
def test_a_umask_is_taken_as_it_is_typed_and_changes_no_pod(typed):
    candidate = candidate_of(spec_of(f"{SET}  umask: {typed}\n"))
    assert f"umask {typed.strip(chr(34))};" in candidate.rendered.files["slurmcd/umask.sh"].text
    assert templates(candidate) == templates(candidate_of(spec_of(SET)))


@pytest.mark.parametrize("typed", ["23", "'0089'", "u=rwx", "'027; id'", '"027\\n"', "'1027'"])
def test_any_other_umask_is_refused_at_its_line(typed):
    assert found(candidate_of(spec_of(f"{SET}  umask: {typed}\n")), "bad-umask") == [
        ("error", "values.yaml", 6)
    ]


def test_dynamic_features_come_through_definitions_and_change_no_pod():
    layered = f"{SET}      definitions: [base]\n      dynamicFeatures: {{a.io/vram: {{prefix: vram}}}}\n"
    layered += "    base:\n      dynamicFeatures: {class: {}}\n"
    candidate = candidate_of(spec_of(layered))
    assert candidate.rendered.details["dynamicFeatures"] == {"cpu": {"class": "", "a.io/vram": "vram"}}
    assert templates(candidate) == templates(candidate_of(spec_of(SET)))


@pytest.mark.parametrize("entry", ["'a b': {}", "a/b/c: {}", "a: {prefix: 'x y'}", "a: {prefix: 'x,y'}"])
def test_a_bad_label_or_prefix_is_refused_at_its_line(entry):
    candidate = candidate_of(spec_of(f"{SET}      dynamicFeatures:\n        {entry}\n"))
    assert found(candidate, "bad-feature") == [("error", "values.yaml", 7)]


def test_a_label_that_is_absent_or_empty_gives_no_feature():
    prefixes = {"vram": "vram", "class": "", "absent": "x", "empty": "x"}
    assert features_from({"vram": "80", "class": "H100", "empty": "", "other": "o"}, prefixes) == {
        "vram80",
        "H100",
    }
