"""What real helm makes of a chart, with no cluster."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reconciler.candidate import candidate_in
from reconciler.findings import Refusal, Trouble
from reconciler.spec.memory import MemoryTree
from reconciler.targets.helm import program
from reconciler.targets.helm.expand import shown
from tests.support.charts import CHARTS, in_folder, one_chart, stand_ins, template, use_helm


@pytest.fixture(autouse=True)
def helm(tools, monkeypatch):
    use_helm(monkeypatch, tools)


@pytest.fixture
def repository(tools, tmp_path):
    subprocess.run([tools.helm, "package", CHARTS / "stand-in-sunk", "-d", tmp_path], check=True)
    subprocess.run([tools.helm, "repo", "index", tmp_path], check=True)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def show(files):
    tree = MemoryTree(in_folder("c", files))
    return shown(*candidate_in(tree, "clusters/c").accepted(), tree)


def refusal_of(files):
    with pytest.raises(Refusal) as caught:
        show(files)
    return caught.value.findings[0]


def test_the_charts_slurm_conf_is_traced_to_the_values_and_its_key_is_hidden():
    rendered = show(stand_ins("c", {"slurmConfig": {"KillWait": 41}}))
    assert str(dict(rendered.files["slurm.conf"].lines())["KillWait=41"]) == "clusters/c/values.yaml:2"
    assert rendered.objects[0]["kind"] == "CustomResourceDefinition"
    assert [each["data"] for each in rendered.objects if each["kind"] == "Secret"] == [
        {"slurm.key": "(hidden)"}
    ]


def test_a_value_that_helm_garbles_is_reported_at_its_line():
    found = show(stand_ins("c", {"slurmConfig": {"MaxJobCount": 1000000}})).findings
    assert [(each.id, each.line) for each in found] == [("value-not-rendered", 2)]


def test_a_templates_error_has_its_line_and_no_password():
    files = one_chart("\n{{ fail .Values.db.password }}", values="own.yaml")
    found = refusal_of(files | {"own.yaml": "db: {password: hunter2}"})
    assert (found.id, found.file, found.line) == ("chart-failed", "clusters/c/app/templates/0.yaml", 2)
    assert "hunter2" not in str(found)


def test_a_values_file_whose_name_looks_like_a_flag_is_only_a_file():
    files = one_chart(template("ConfigMap", "a", "data: {a: {{ .Values.a }} }"), values=["--set=a,b.yaml"])
    assert show(files | {"--set=a,b.yaml": "a: 12:00:00"}).objects[0]["data"] == {"a": "12:00:00"}


@pytest.mark.parametrize(
    ("templates", "id"),
    [
        ([template("ConfigMap", "a{{ randNumeric 12 }}")], "chart-not-repeatable"),
        ([template("ConfigMap", "a")] * 2, "chart-failed"),
        ([template("ConfigMap", "../a")], "chart-failed"),
        (["apiVersion: v1\nkind: ConfigMap\n"], "chart-failed"),
    ],
)
def test_objects_that_could_never_settle_are_refused(templates, id):
    assert refusal_of(one_chart(*templates)).id == id


def test_a_text_that_is_only_in_part_generated_is_reported():
    body = "stringData:\n  db.conf: |\n    Host=db\n    Pass={{ randAlphaNum 20 }}"
    assert [each.id for each in show(one_chart(template("Secret", "a", body))).findings] == [
        "generated-text-kept"
    ]


def test_a_chart_comes_from_a_repository_at_its_version(repository):
    entry = f"{{name: sunk, chart: stand-in-sunk, repository: '{repository}', version: %s}}"
    settings = f"target: helm\ncharts: [{entry}]"
    assert show({"cluster.yaml": settings % "0.1.0"}).objects[1]["metadata"]["name"] == "sunk-operator"
    assert refusal_of({"cluster.yaml": settings % "0.2.0"}).id == "chart-not-found"


def test_a_wrapper_charts_dependency_is_fetched_only_if_it_is_pinned(repository):
    files = one_chart()
    entry = f"{{name: stand-in-sunk, repository: '{repository}', version: %s}}"
    wrapper = f"{files['app/Chart.yaml']}dependencies: [{entry}]"
    assert (
        show(files | {"app/Chart.yaml": wrapper % "0.1.0"}).objects[1]["metadata"]["name"] == "app-operator"
    )
    assert refusal_of(files | {"app/Chart.yaml": wrapper % "0.x"}).line == 4


def test_a_helm_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(program, "TIMEOUT_SECONDS", 0.001)
    with pytest.raises(Trouble, match="did not finish"):
        show(one_chart(template("ConfigMap", "slow")))
