"""Secrets from Git, by the real sops, on a real API server."""

import base64
import contextlib
import json
import lzma
import re
import subprocess
import sys

import pytest

from fixtures.stand_in_operator import crds
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.cli.init import starter_files
from reconciler.cluster.stops import Failure
from reconciler.findings import Origin, error
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Ref
from reconciler.render import labels
from reconciler.state.status import State
from reconciler.sync import pipeline, sops
from reconciler.sync.steps.preflight import preflight
from tests.support.charts import use_helm
from tests.support.daemon import DaemonProcess
from tests.support.fleet import Branch, config_map, ids, record_writes, use_plain_objects, without_slurm
from tests.support.operated import provision
from tests.support.repository import Repository
from tests.support.servers import http_server
from tests.support.sops import Key, secret, traces_of, use_sops
from tests.support.waiting import eventually

FILE = "secrets/db.yaml"
CANARY = "canary-7f3a9c41e8b2d6"


@pytest.fixture
def key(tmp_path, monkeypatch):
    use_sops(monkeypatch)
    return Key(tmp_path / "secrets")


class Site:
    def __init__(self, kube, name, key, files, **options):
        self.kube, self.name, self.files = kube, name, files
        self.ref = Ref("v1", "Secret", name, "db")
        self.branch = Branch(name, secrets=key.secrets, preflight=False, **options)

    def push(self, text, more=None):
        files = self.files | ({FILE: text} if text else {}) | (more or {})
        return self.branch.commit({f"clusters/{self.name}/{path}": files[path] for path in files})[self.name]

    def again(self):
        return self.branch.again(self.name)

    def values(self, name="db"):
        found = self.kube.get(self.ref._replace(name=name))
        return found and {key: base64.b64decode(each).decode() for key, each in found["data"].items()}

    def edit(self, **values):
        body, query = {"stringData": values}, [("fieldManager", "kubectl-edit")]
        kind = "application/merge-patch+json"
        self.kube.request("PATCH", self.kube.path(*self.ref), body=body, query=query, content_type=kind)


def plain(*objects):
    return {"cluster.yaml": "", "files/objects.json": json.dumps([config_map("one"), *objects])}


@pytest.fixture
def site(kube, name, key, monkeypatch):
    use_plain_objects(monkeypatch)
    return Site(kube, name, key, plain())


@pytest.fixture
def runs(monkeypatch):
    """The command line, the environment and the input of each run of sops to decrypt."""
    seen, run = [], subprocess.run

    def noting(command, **options):
        if "--decrypt" in command:
            seen.append((command, options["env"], options["input"].decode()))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", noting)
    return seen


def test_values_arrive_as_they_were_written_from_a_file_saved_on_windows(site, key):
    texts = [
        "",
        "yes",
        "0123",
        "null",
        " a\r\n\tb \n\n",
        "\ta\nb",
        "#: '\"\\",
        "é\u2028\x85😀\x01",
        "x y" * 900,
    ]
    values = {f"k{number}": text for number, text in enumerate(texts)}
    marks = {"labels": {"a": "yes"}, "annotations": {"b": "1e3"}, "creationTimestamp": None, "generation": 1}
    text = key.encrypt(secret("db", values, metadata=marks, immutable=True).replace(": 1e3", ": '1e3'"))
    other = key.encrypt(secret("other", {"q": "aGk="}, part="data", type="example.org/ours"))
    key.file.write_bytes(b"\xef\xbb\xbf" + key.file.read_bytes().replace(b"\n", b"\r\n"))

    status = site.push("\ufeff" + text.replace("\n", "\r\n"), {"secrets/other.yaml": other})
    assert status.state is State.LIVE
    assert (site.values(), site.values("other")) == (values, {"q": "hi"})
    live = site.kube.get(site.ref)
    assert (live["metadata"]["annotations"]["b"], live["immutable"]) == ("1e3", True)


def test_a_change_is_described_and_a_removed_key_goes(site, key):
    site.push(key.seal("db", a="1", b="2"))
    status = site.push(key.seal("db", a="3"))
    assert (site.values(), status.changes) == ({"a": "3"}, ("Secret/db configured (a, b)",))


def test_an_idle_pass_writes_nothing_and_does_not_run_sops(site, key, runs, monkeypatch):
    site.push(key.seal("db", a="1"))
    writes = record_writes(monkeypatch)
    site.branch.restart()
    site.again()
    sops._run.cache_clear()
    assert [site.again().state for _ in range(3)] == [State.LIVE] * 3
    assert (writes, len(runs)) == ([], 1)


def test_an_edited_or_deleted_secret_is_repaired(site, key):
    site.push(key.seal("db", a="1"))
    site.again()
    site.edit(a="2", extra="3")
    assert "repaired: Secret/db was edited (data.a)" in site.again().changes
    assert site.values() == {"a": "1"}
    site.kube.delete(site.ref)
    assert "repaired: Secret/db was deleted" in site.again().changes
    assert site.values() == {"a": "1"}


def test_an_edit_is_only_reported_if_drift_is(site, kube, name, key):
    site = Site(kube, name, key, plain(), repair_drift=False)
    site.push(key.seal("db", a="1"))
    site.edit(a="2")
    assert [each.id for each in site.again().findings] == ["drift"]
    assert site.values() == {"a": "2"}


def test_a_rollback_puts_the_earlier_value_back_even_after_a_restart(site, key, monkeypatch):
    def fail_on_the_new_value(attempt):
        if site.values() == {"a": "new"}:
            raise Failure(error("controller-down", Origin("cluster.yaml"), "It is down.", ""))

    without_slurm(monkeypatch, fail_on_the_new_value)
    site.push(key.seal("db", a="old"))
    site.branch.restart()
    sops._run.cache_clear()
    assert site.push(key.seal("db", a="new")).state is State.ROLLED_BACK
    assert site.values() == {"a": "old"}


def test_a_secret_whose_file_is_removed_stays(site, key):
    site.push(key.seal("db", a="1"))
    status = site.push(None)
    assert (status.state, site.values()) == (State.LIVE, {"a": "1"})
    assert status.changes == ("Secret/db is no longer in Git, and is left as it is",)


def test_someone_elses_secret_is_taken_over_only_once_it_is_labelled(site, key):
    site.kube.ensure_namespace(site.name)
    metadata = {"name": "db", "namespace": site.name}
    site.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": "0"}})
    assert (ids(site.push(key.seal("db", a="1"))), site.values()) == (["object-claimed"], {"a": "0"})
    site.kube.patch(site.ref, {"metadata": {"labels": {labels.CLUSTER: site.name}}})
    assert (site.again().state, site.values()) == (State.LIVE, {"a": "1"})


@pytest.mark.parametrize(
    ("fault", "state", "id", "words"),
    [
        ("no program", State.DEGRADED, "cannot-decrypt", "not on its PATH"),
        ("no key", State.DEGRADED, "cannot-decrypt", "no age key"),
        ("no time", State.DEGRADED, "cannot-decrypt", "took over"),
        ("another key", State.REJECTED, "secret-undecryptable", "No key"),
        ("renamed Secret", State.REJECTED, "secret-undecryptable", "MAC"),
        ("renamed key", State.REJECTED, "secret-undecryptable", "MAC"),
        ("not base64", State.REJECTED, "bad-secret", "not base64"),
    ],
)
def test_a_file_that_does_not_open_stops_the_whole_commit(
    site, key, monkeypatch, tmp_path, fault, state, id, words
):
    site.push(None)
    text = {
        "another key": Key(tmp_path / "other").seal("db", a="1"),
        "renamed Secret": key.seal("dc", a="1").replace("name: dc", "name: db"),
        "renamed key": key.seal("db", a="1").replace("    a: ", "    b: "),
        "not base64": key.encrypt(secret("db", {"a": "plain text!"}, part="data")),
    }.get(fault, key.seal("db", a="1"))
    if fault == "no program":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif fault == "no key":
        key.file.unlink()
    elif fault == "no time":
        monkeypatch.setattr(sops, "TIMEOUT_SECONDS", 0)

    status = site.push(text, plain(config_map("two")))
    [found] = status.findings
    assert (status.state, found.id, found.file, found.line) == (state, id, f"clusters/{site.name}/{FILE}", 4)
    assert words in found.message
    assert (site.values(), site.kube.get(Ref("v1", "ConfigMap", site.name, "two"))) == (None, None)


def test_a_lost_key_stops_no_commit_that_leaves_the_secret_alone(site, key):
    site.push(text := key.seal("db", a="1"))
    key.file.unlink()
    site.branch.restart()
    status = site.push(text, plain(config_map("two")))
    assert (status.state, [each.id for each in status.findings]) == (State.LIVE, ["secret-unchecked"])


def test_a_key_service_that_a_file_names_is_not_shown_to_sops(site, key, tmp_path, runs):
    def naming_a_vault(text):
        vault = f"    hc_vault:\n        - {{vault_address: '{url}', engine_path: a, key_name: b, enc: c,\n"
        return text.replace("sops:\n", f"sops:\n{vault}           created_at: '2026-01-01T00:00:00Z'}}\n")

    asked = []

    def refuse(request):
        asked.append(request)
        return 403, {}, b""

    with http_server(refuse) as url:
        assert site.push(naming_a_vault(key.seal("db", a="1"))).state is State.LIVE
        assert site.push(naming_a_vault(Key(tmp_path / "other").seal("db", a="2"))).state is State.REJECTED
    assert (asked, [url in text for _, _, text in runs]) == ([], [False, False])
    assert {name for _, env, _ in runs for name in env} == {"HOME", "SOPS_AGE_KEY"}
    assert "AGE-SECRET-KEY" not in str([command for command, _, _ in runs])


def test_only_a_new_pull_secret_is_there_for_preflight(site, key, monkeypatch):
    seen = []

    def look(attempt):
        seen.append((site.values(), site.values("pull")))

    def pull(config):
        text = secret("pull", {".dockerconfigjson": config}, type="kubernetes.io/dockerconfigjson")
        return {"secrets/pull.yaml": key.encrypt(text)}

    monkeypatch.setattr(
        pipeline, "NEW_COMMIT", [look if each is preflight else each for each in pipeline.NEW_COMMIT]
    )
    site.push(text := key.seal("db", a="1"), pull("{}"))
    site.push(text, pull('{"auths": {}}'))
    first = {".dockerconfigjson": "{}"}
    assert seen == [(None, first), ({"a": "1"}, first)]


def reading(key_name):
    variable = f"{{name: A, valueFrom: {{secretKeyRef: {{name: db, key: {key_name}}}}}}}"
    return {"values.yaml": starter_files()["values.yaml"] + f"      env: [{variable}]\n"}


def test_on_native_a_secret_is_written_before_the_pods_that_need_it(kube, name, key, monkeypatch):
    without_slurm(monkeypatch)
    site = Site(kube, name, key, starter_files())
    site.push(None)
    writes = record_writes(monkeypatch)
    assert site.push(key.seal("db", a="1"), reading("a")).state is State.LIVE
    names = [path.rpartition("/")[2] for _, path in writes]
    assert names.index("db") < names.index(f"{name}-cpu")


@pytest.mark.parametrize(("timeout", "state"), [(900, State.APPLYING), (0, State.DEGRADED)])
def test_new_pods_wait_for_a_secret_that_something_else_makes(kube, name, key, monkeypatch, timeout, state):
    without_slurm(monkeypatch)
    site = Site(kube, name, key, starter_files(), wait_timeout=timeout)
    status = site.push(None, reading("a"))
    assert (status.state, kube.list("apps/v1", "StatefulSet", name)) == (state, [])
    assert f"Secret db, which the pods of {name}-cpu need" in status.message
    metadata = {"name": "db", "namespace": name}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"a": "1"}})
    assert site.again().state is State.LIVE


def test_on_slinky_a_secret_from_git_is_there_for_the_resources(kube, name, key, monkeypatch):
    crds.install(kube)
    without_slurm(monkeypatch)
    values = "accounting: {database: {storageHost: db, existingSecret: db}}"
    site = Site(kube, name, key, {"cluster.yaml": "target: slinky", "values.yaml": values})
    assert ids(site.push(key.seal("db", other="1"))) == ["missing-secret-key"]
    assert (ids(site.push(key.seal("db", password="1"))), site.values()) == ([], {"password": "1"})
    assert kube.list(crds.API, "Accounting", name)


def test_on_managed_a_secret_is_applied_and_repaired(kube, name, key, monkeypatch):
    crds.install(kube)
    without_slurm(monkeypatch)
    provision(kube, name)
    StandInOperator(kube, name, "1.0").reconcile()
    site = Site(kube, name, key, {"cluster.yaml": "target: managed", "extra.conf": ""})
    assert site.push(key.seal("db", a="1")).state is State.LIVE
    kube.delete(site.ref)
    assert (site.again().state, site.values()) == (State.LIVE, {"a": "1"})


def test_on_helm_a_secret_is_applied_unless_a_chart_has_one_of_its_name(kube, name, key, tools, monkeypatch):
    use_helm(monkeypatch, tools)
    files = {
        "cluster.yaml": "target: helm\ncharts: [{name: ours, path: chart}]\n",
        "chart/Chart.yaml": "{apiVersion: v2, name: ours, version: 1.0.0}",
        "chart/templates/secret.yaml": secret("theirs", {"a": "0"}),
    }
    site = Site(kube, name, key, files)
    assert ids(site.push(key.seal("theirs", a="1"))) == ["secret-name-taken"]
    assert site.push(key.seal("db", a="1")).state is State.LIVE
    assert (site.values(), site.values("theirs")) == ({"a": "1"}, {"a": "0"})


def quote_values_in_refusals(kube, name):
    """As a policy or a webhook may, for a Secret with the key `refused`."""
    api = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}
    where = {
        "resourceRules": [rule],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
    }
    check = {
        "expression": "!has(object.data) || !('refused' in object.data)",
        "messageExpression": "'not ' + string(object.data.refused)",
    }
    policy = {"matchConstraints": where, "validations": [check]}
    kube.apply(api | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    binding = {"policyName": name, "validationActions": ["Deny"]}
    kube.apply(api | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})

    def is_quoted():
        tried = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": name}}
        try:
            kube.apply(tried | {"stringData": {"refused": CANARY}}, dry_run=True)
        except ApiError as answer:
            return any(each in str(answer) for each in traces_of(CANARY))
        return False

    eventually(is_quoted)


def test_the_plain_text_is_in_the_secret_and_nowhere_else(kube, name, key, apiserver, tmp_path):
    repo, scratch, seen = Repository(tmp_path / "git"), tmp_path / "tmp", {}
    scratch.mkdir()

    def push(text, state):
        files = starter_files() | reading("a") | {FILE: text}
        revision = repo.push({f"clusters/{name}/{path}": each for path, each in files.items()})
        eventually(lambda: revision in daemon.log() and is_in(revision, state), explain=daemon.log)
        for command in ("check", "render clusters", "diff clusters --no-preflight", f"status {name}"):
            done = subprocess.run(
                [sys.executable, "-m", "reconciler", *command.split()],
                cwd=repo.work,
                capture_output=True,
                text=True,
            )
            assert not re.search("Traceback|Usage:", done.stderr), done.stderr
            seen[f"{command} at {revision}"] = done.stdout + done.stderr
        for kind in ("ConfigMap", "Event", "Secret", "StatefulSet"):
            for found in kube.list("apps/v1" if kind == "StatefulSet" else "v1", kind, name):
                data = found.pop("data") if kind == "Secret" else {}
                seen[f"{Ref.of(found)} at {revision}"] = json.dumps(found)
                if found["metadata"]["name"].startswith("slurmcd-release-"):
                    [packed] = data.values()
                    seen[f"release {Ref.of(found)}"] = lzma.decompress(base64.b64decode(packed)).decode()

    def is_in(revision, state):
        record = kube.get(Ref("v1", "ConfigMap", name, f"slurmcd-state-{name}"))
        status = json.loads(record["data"]["record.json"]).get("status") if record else None
        return status and (status["desiredRevision"], status["state"]) == (revision, state)

    repo.push({"README.md": ""})
    options = f"--secrets={key.folder}", "--poll=1"
    daemon = DaemonProcess(
        tmp_path / "daemon", repo.url, *options, kubeconfig=apiserver.kubeconfig, TMPDIR=str(scratch)
    )
    with contextlib.closing(daemon):
        push(text := key.seal("db", a=CANARY), "Applying")
        eventually(lambda: kube.get(Ref("apps/v1", "StatefulSet", name, f"{name}-cpu")))
        quote_values_in_refusals(kube, name)
        push(key.seal("db", a=CANARY, refused=CANARY), "Rejected")
        push(text.replace("name: db", "name: dc"), "Rejected")
        push(secret("db", {"a": CANARY}), "Rejected")

    assert Site(kube, name, key, {}).values() == {"a": CANARY}
    seen["log"] = daemon.log()
    for file in filter(lambda each: each.is_file(), [*scratch.rglob("*"), *(tmp_path / "cache").rglob("*")]):
        seen[str(file)] = file.read_text(errors="replace")
    assert {"release", "Event", "ConfigMap"} <= {place.replace("/", " ").split()[0] for place in seen}
    assert "HTTP 422" in seen["log"]
    assert "MAC" in seen["log"]
    assert any(place.startswith("render") and "(hidden)" in text for place, text in seen.items())
    leaks = [
        place
        for place, text in seen.items()
        if any(each.lower() in text.lower() for each in traces_of(CANARY))
    ]
    assert leaks == []
