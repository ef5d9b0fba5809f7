"""`import slurmcd` on real files, and its page in the manual."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import slurmcd
from reconciler.cli.init import starter_files

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
# tests/api runs the others.
OFFLINE = [each for each in EXAMPLES if not re.search(r"slurmcd\.(diff|status)\(", each)]
TWO_DIRECTIVES = "MaxJobCount=20000 Prolog=/x\n"


def add_cluster(name, **files):
    folder = Path("clusters", name)
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in (starter_files() | files).items():
        (folder / file).write_text(text, encoding="utf-8")


def set_conf(text, name="prod"):
    add_cluster(name, **{"extra.conf": text})


def places(findings):
    return [(each.id, each.severity, each.file, each.line) for each in findings]


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_cluster("prod")


def test_check_finds_no_fault_in_the_starter():
    assert slurmcd.check() == []


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("path", [".", "clusters/prod"])
def test_check_returns_an_error_with_its_file_and_line(kind, path):
    set_conf(f"KillWait=45\n{TWO_DIRECTIVES}")
    found = slurmcd.check(kind(path))
    assert places(found) == [("two-directives", "error", "clusters/prod/extra.conf", 2)]
    assert isinstance(found[0], slurmcd.Finding)
    assert found[0].to_json()["text"] == TWO_DIRECTIVES.strip()


def test_check_takes_a_plain_slurm_conf():
    Path("slurm.conf").write_text(f"ClusterName=a\nSlurmctldHost=b\n{TWO_DIRECTIVES}", encoding="utf-8")
    assert places(slurmcd.check("slurm.conf")) == [("two-directives", "error", "slurm.conf", 3)]


def test_a_plain_file_is_checked_for_the_release_that_is_given():
    Path("slurm.conf").write_text("MetricsType=metrics/openmetrics\n", encoding="utf-8")
    assert slurmcd.check("slurm.conf") == []
    assert [each.id for each in slurmcd.check("slurm.conf", slurm="24.11")] == ["unknown-key"]


@pytest.mark.parametrize(("options", "words"), [({"slurm": "9.9"}, "24.11"), ({"preflight": True}, "plain")])
def test_check_refuses_an_option_that_it_cannot_follow(options, words):
    Path("slurm.conf").write_text("KillWait=45\n", encoding="utf-8")
    with pytest.raises(ValueError, match=words):
        slurmcd.check("slurm.conf", **options)


@pytest.mark.parametrize("kind", [str, Path])
def test_render_gives_a_clusters_files_objects_and_warnings(kind):
    set_conf("MaxJobCount=020000\n")
    [cluster] = slurmcd.render(kind("clusters/prod"))
    assert isinstance(cluster, slurmcd.RenderedCluster)
    assert (cluster.name, cluster.namespace, cluster.target) == ("prod", "prod", "native")
    assert "MaxJobCount=020000" in cluster.files["slurm.conf"].splitlines()
    assert ("StatefulSet", "prod-cpu") in [(one["kind"], one["metadata"]["name"]) for one in cluster.objects]
    assert places(cluster.warnings) == [("surprising-number", "warning", "clusters/prod/extra.conf", 1)]


def test_render_gives_every_cluster_of_a_repository():
    add_cluster("test")
    assert [each.name for each in slurmcd.render()] == ["prod", "test"]


def test_render_raises_if_any_cluster_has_an_error():
    set_conf(TWO_DIRECTIVES, "test")
    with pytest.raises(slurmcd.Refusal) as raised:
        slurmcd.render()
    assert places(raised.value.findings) == [("two-directives", "error", "clusters/test/extra.conf", 1)]


@pytest.mark.parametrize("function", [slurmcd.check, slurmcd.render, slurmcd.diff])
def test_a_missing_path_raises(function):
    with pytest.raises(FileNotFoundError, match="clusters/porb"):
        function("clusters/porb")


def test_a_folder_with_no_cluster_is_a_finding_to_check_and_a_refusal_to_the_others():
    Path("empty").mkdir()
    assert [each.id for each in slurmcd.check("empty")] == ["no-clusters"]
    for function in (slurmcd.render, slurmcd.diff):
        with pytest.raises(slurmcd.Refusal, match=r"no cluster\.yaml"):
            function("empty")


@pytest.mark.parametrize("function", [slurmcd.diff, slurmcd.status])
def test_having_no_kubeconfig_is_trouble(function):
    with pytest.raises(slurmcd.Trouble, match="kubeconfig"):
        function()


@pytest.mark.parametrize("name", slurmcd.__all__)
def test_the_page_has_each_functions_signature_and_each_class_with_its_fields(name):
    member = getattr(slurmcd, name)
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        assert f"`{name}{inspect.Signature(bare)}`".replace("'", '"') in PAGE
        return
    [row] = re.findall(rf"(?m)^\| `{name}` \|.*", PAGE)
    fields = [each.name for each in dataclasses.fields(member)] if dataclasses.is_dataclass(member) else []
    assert [each for each in [*fields, *getattr(member, "__members__", ())] if f"`{each}`" not in row] == []


def test_the_pages_offline_examples_run(capsys):
    assert len(OFFLINE) == 2
    for example in OFFLINE:
        exec(example, {})
    assert "prod-controller" in capsys.readouterr().out


def test_the_pages_offline_examples_fail_on_an_error_in_the_files(capsys):
    set_conf(TWO_DIRECTIVES)
    checking, rendering = OFFLINE
    with pytest.raises(AssertionError):
        exec(checking, {})
    assert "clusters/prod/extra.conf:1: " in capsys.readouterr().out
    with pytest.raises(SystemExit, match="one directive a line"):
        exec(rendering, {})
