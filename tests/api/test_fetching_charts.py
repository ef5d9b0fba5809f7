"""Which of real helm's failures are tried again, against a chart repository on loopback."""

import subprocess
from base64 import b64encode
from types import SimpleNamespace

import pytest

from reconciler.candidate import candidate_in
from reconciler.findings import Refusal, Trouble
from reconciler.kube.ref import Ref
from reconciler.spec.memory import MemoryTree
from reconciler.state.status import State
from reconciler.targets.helm.expand import shown
from tests.support.charts import CHARTS, in_folder, one_chart, use_helm
from tests.support.fleet import Branch
from tests.support.servers import http_server
from tests.support.waiting import eventually

CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "standinclusters.fixtures.slurmcd.io")


@pytest.fixture
def repository(tools, monkeypatch, tmp_path):
    """`faults` has the answers that take the place of a file, by the file's suffix."""
    use_helm(monkeypatch, tools)
    subprocess.run([tools.helm, "package", CHARTS / "stand-in-sunk", "-d", tmp_path], check=True)
    subprocess.run([tools.helm, "repo", "index", tmp_path], check=True)
    served = SimpleNamespace(faults={}, asked=[], login=None)

    def answer(request):
        served.asked.append(request.path)
        if served.login and request.headers["Authorization"] != f"Basic {b64encode(served.login).decode()}":
            return 401, {}, b""
        file = tmp_path / request.path.rpartition("/")[2]
        status, body = served.faults.get(file.suffix) or (200, file.read_bytes())
        return status, {}, body

    with http_server(answer) as url:
        # What was fetched is remembered by its address, and a port may come round again.
        served.url = f"{url}/{tmp_path.name}"
        yield served


def wrapper(url, *templates, version="0.1.0"):
    files = one_chart(*templates)
    entry = f"{{name: stand-in-sunk, repository: '{url}', version: {version}}}"
    return files | {"app/Chart.yaml": f"{files['app/Chart.yaml']}dependencies: [{entry}]"}


def pulled(url):
    entry = f"{{name: app, chart: stand-in-sunk, repository: '{url}', version: 0.1.0}}"
    return {"cluster.yaml": f"target: helm\ncharts: [{entry}]"}


def names_in(files):
    tree = MemoryTree(in_folder("c", files))
    rendered = shown(*candidate_in(tree, "clusters/c").accepted(), tree)
    return [each["metadata"]["name"] for each in rendered.objects]


def refusal_of(files):
    with pytest.raises(Refusal) as caught:
        names_in(files)
    found = caught.value.findings[0]
    return found.id, f"{found.file.removeprefix('clusters/c/')}:{found.line}"


@pytest.mark.parametrize("source", [wrapper, pulled])
@pytest.mark.parametrize(
    ("suffix", "status", "cause"),
    [(".yaml", 503, "503"), (".yaml", 401, "401"), (".tgz", 502, "502"), (".tgz", 200, "is not")],
)
def test_a_failed_fetch_is_no_rejection_and_the_next_try_works(repository, source, suffix, status, cause):
    repository.faults[suffix] = status, b"<html>Down for maintenance</html>"
    with pytest.raises(Trouble, match=f" {cause} "):
        names_in(source(repository.url))
    repository.faults.clear()
    assert "app-operator" in names_in(source(repository.url))


@pytest.fixture
def helms_list(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_REPOSITORY_CONFIG", str(tmp_path / "repositories"))
    return tmp_path / "repositories"


@pytest.mark.parametrize("source", [wrapper, pulled])
def test_a_login_comes_from_helms_own_list(repository, helms_list, source):
    def list_with(password):
        entry = f"{{name: ours, url: '{repository.url}/', username: me, password: {password}}}"
        helms_list.write_text(f"repositories: [{entry}]")

    repository.login = b"me:sesame"
    list_with("outdated")
    with pytest.raises(Trouble, match=" 401 ") as caught:
        names_in(source(repository.url))
    assert "outdated" not in str(caught.value)
    list_with("sesame")
    repository.faults[".yaml"] = 200, b"apiVersion: v1\nentries: {}\n"
    assert refusal_of(source(repository.url)) == ("chart-not-found", "cluster.yaml:2")
    repository.faults.clear()
    assert "app-operator" in names_in(source(repository.url))


def test_another_repository_on_that_list_is_not_asked_and_a_broken_list_is_not_quoted(repository, helms_list):
    helms_list.write_text("repositories: [{password: sesame")
    with pytest.raises(Trouble, match="list of repositories") as caught:
        names_in(pulled(repository.url))
    assert "sesame" not in str(caught.value)
    helms_list.write_text(f"repositories: [{{name: other, url: '{repository.url}-other'}}]")
    assert "app-operator" in names_in(pulled(repository.url))
    assert [path for path in repository.asked if "-other" in path] == []


def test_a_repository_that_is_down_is_no_rejection(repository):
    with http_server(None) as gone:
        pass
    with pytest.raises(Trouble, match="connection refused"):
        names_in(wrapper(gone))


@pytest.mark.parametrize("source", [wrapper, pulled])
def test_a_missing_chart_is_rejected_until_it_is_published(repository, source):
    repository.faults[".yaml"] = 200, b"apiVersion: v1\nentries: {}\n"
    assert refusal_of(source(repository.url)) == ("chart-not-found", "cluster.yaml:2")
    repository.faults.clear()
    assert "app-operator" in names_in(source(repository.url))


def test_a_version_that_the_repository_lacks_is_rejected(repository):
    assert refusal_of(wrapper(repository.url, version="0.2.0")) == ("chart-not-found", "cluster.yaml:2")


@pytest.mark.parametrize("address", ["@nowhere", ""])
def test_a_dependency_with_no_usable_address_is_rejected(repository, address):
    assert refusal_of(wrapper(address)) == ("chart-failed", "cluster.yaml:2")


def test_a_templates_error_is_rejected_at_its_line_even_in_the_networks_words(repository):
    files = wrapper(repository.url, '\n{{ fail "failed to fetch: connection refused" }}')
    assert refusal_of(files) == ("chart-failed", "app/templates/0.yaml:2")


def test_a_chart_that_has_rendered_needs_its_repository_no_more(repository):
    first = names_in(wrapper(repository.url))
    repository.asked.clear()
    assert (names_in(wrapper(repository.url)), repository.asked) == (first, [])


def test_a_dependency_in_the_charts_own_folder_is_not_fetched(repository):
    own = {"app/charts/a/Chart.yaml": "apiVersion: v2\nname: stand-in-sunk\nversion: 0.1.0\n"}
    assert (names_in(wrapper(repository.url) | own), repository.asked) == ([], [])


def test_a_commit_goes_on_by_itself_once_the_repository_is_back(repository, kube, name):
    repository.faults[".yaml"] = 503, b""
    branch = Branch(name)
    status = branch.commit(in_folder(name, wrapper(repository.url)))[name]
    assert status.state is not State.REJECTED
    repository.faults.clear()
    try:
        eventually(
            lambda: branch.again(name) and kube.get(Ref("apps/v1", "Deployment", name, "app-operator"))
        )
    finally:
        kube.delete(CRD)
        eventually(lambda: kube.get(CRD) is None)
