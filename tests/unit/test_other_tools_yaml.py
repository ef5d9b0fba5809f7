"""YAML that is not a spec: other charts' values are refused, and SUNK's own are not judged as native's."""

import pytest

from reconciler.checkout import findings_at
from reconciler.findings import Refusal
from tests.support.files import write_files
from tests.support.importing import run_import

CONTROLLER = """apiVersion: slinky.slurm.net/v1beta1
kind: Controller
metadata: {name: lab}
spec: {extraConf: KillWait=9}
"""
FOR_SUNK = """slurmConfig: {SUNKJobDashboardURL: "https://example.com"}
syncer: {enabled: true}
secretJob: {tolerations: [{key: a}]}
cacheDropper: {enabled: true}
"""


@pytest.fixture
def check(tmp_path):
    def run(text):
        write_files(tmp_path, {"values.yaml": text})
        return [
            each
            for each in findings_at(tmp_path / "values.yaml", "26.05", False)
            if each.id != "not-provided"
        ]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "slurmConfig: {completeWait: 5}\nslurmNodes: {worker: {size: 2}}\n",
        "executor: Celery\nworkers: {replicas: 3}\nscheduler: {resources: {}, affinity: {}, name: a}\n",
        "image: a\nslurmd: {replicas: 2}\nsshPublicKey: b\nlogin: {replicas: 1}\nstorage: {capacity: 1Gi}\n",
        "operator: {replicas: 1}\nwebhook: {}\nsyncer: {podMonitor: {enabled: true}}\n",
    ],
)
def test_another_chart_with_sections_of_the_same_names_is_one_error(check, tmp_path, text):
    assert [(each.id, each.severity) for each in check(text)] == [("not-a-spec", "error")]
    with pytest.raises(Refusal, match="another chart"):
        run_import(tmp_path, tmp_path / "values.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "slurmConfig: {KillWait: 3}\nMaxJobCount: 1\nMinJobAge: 2\n",
        "x-small: &a {cpu: 1}\nx-large: &b {cpu: 2}\nsyncer: {resources: {limits: *a}}\n",
    ],
)
def test_stray_keys_and_anchors_do_not_make_values_foreign(check, text):
    assert "error" not in {each.severity for each in check(text)}


def test_only_a_cluster_on_the_native_target_is_told_to_remove_sunks_keys(check, tmp_path):
    misplaced, note = check(FOR_SUNK)
    assert (misplaced.line, misplaced.severity) == (4, "warning")
    assert note.severity == "info"
    assert "syncer.enabled, secretJob would have no effect" in note.message
    write_files(tmp_path / "c", {"cluster.yaml": "target: native\n", "values.yaml": FOR_SUNK})
    assert [
        each.line for each in findings_at(tmp_path / "c", "26.05", False) if each.severity == "warning"
    ] == [
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize(
    "line", ["name: {{ .Release.Name }}", "{{- if .Values.on }}", "%{ if on ~}", "{% if on %}"]
)
def test_a_template_is_called_one(check, line):
    assert [(each.id, each.line) for each in check(f"clusterName: a\n{line}\nlogin: {{}}\n")] == [
        ("template", 2)
    ]


@pytest.mark.parametrize("gres", ['extraConfMap: {Gres: ["gpu:8"]}', "extraConf: Weight=2 Gres=gpu:8"])
def test_gpus_with_no_gres_types_are_those_of_a_slinky_that_sets_it(check, tmp_path, gres):
    text = f"nodesets:\n  slinky:\n    enabled: true\n    {gres}\n"
    assert [(each.id, each.severity, each.line) for each in check(text)] == [
        ("gres-type-missing", "warning", 4)
    ]
    assert "is for Slinky 1.1" in run_import(tmp_path, tmp_path / "values.yaml").said
    unimaged = [(each.id, each.severity) for each in check(text.replace("slinky:", "other:"))]
    assert [id for id, severity in unimaged if severity == "error"] == ["gres-type-missing"]
    check(f"{text}controller: {{extraConfMap: {{GresTypes: gpu}}}}\n")
    assert "is for Slinky 1.2" in run_import(tmp_path, tmp_path / "values.yaml", name="b").said


def test_an_empty_file_is_not_imported_as_a_cluster_of_defaults(tmp_path):
    (tmp_path / "values.yaml").write_text("# Nothing.\n")
    with pytest.raises(Refusal, match="has no values"):
        run_import(tmp_path, tmp_path / "values.yaml")


def test_the_objects_beside_a_controller_are_named_as_unread(check, tmp_path):
    [note] = check(f"{CONTROLLER}---\n{CONTROLLER.replace('Controller', 'NodeSet')}")
    assert (note.line, note.severity) == (6, "info")
    assert "and not NodeSet lab" in run_import(tmp_path, tmp_path / "values.yaml").said
