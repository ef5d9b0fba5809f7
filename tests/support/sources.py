"""A repository and its daemon on a bare API server, reached only by git, `slurmcd` and Kubernetes.

No pod runs there, so only a chart that has none goes `Live`.
"""

import base64
import json
import lzma
import secrets
from contextlib import closing, contextmanager

import pytest

from reconciler.kube.ref import Ref
from tests.support.answers import rows
from tests.support.charts import in_folder, one_chart, template, use_helm
from tests.support.daemon import DaemonProcess
from tests.support.released import TODAY
from tests.support.repository import Repository
from tests.support.waiting import eventually

LONG_AGO = "2020-01-01T00:00:00+00:00"


def chart(name, value, *more):
    """A cluster that is a ConfigMap with this value, and any more templates."""
    return in_folder(name, one_chart(template("ConfigMap", "settings", f"data: {{value: '{value}'}}"), *more))


def settings(kube, name):
    """That ConfigMap."""
    return kube.get(Ref("v1", "ConfigMap", name, "settings"))


def value_of(kube, name):
    return settings(kube, name)["data"]["value"]


def record_of(name):
    return Ref("v1", "ConfigMap", name, f"slurmcd-state-{name}")


def releases_of(kube, name):
    return kube.list("v1", "Secret", name, labels=f"slurmcd.io/release-of={name}")


@contextmanager
def edited(kube, ref):
    """The JSON that is a ConfigMap's one file, which is written back."""
    [(file, text)] = kube.get(ref)["data"].items()
    data = json.loads(text)
    yield data
    kube.patch(ref, {"data": {file: json.dumps(data)}})


@contextmanager
def edited_release(kube, name):
    """The same for a cluster's one stored release."""
    [secret] = releases_of(kube, name)
    data = json.loads(lzma.decompress(base64.b64decode(secret["data"]["release.json.xz"])))
    yield data
    replace_release(kube, name, lzma.compress(json.dumps(data).encode()))


def replace_release(kube, name, content):
    [secret] = releases_of(kube, name)
    kube.patch(Ref.of(secret), {"data": {"release.json.xz": base64.b64encode(content).decode()}})


def status(name):
    return rows(TODAY.slurmcd("status", name, "--format=json"))[name]


class Source(Repository):
    def __init__(self, folder, kubeconfig):
        super().__init__(folder)
        self._folder, self._kubeconfig = folder, kubeconfig

    def sibling(self):
        """Another repository, with a history of its own."""
        other = Source(self._folder / secrets.token_hex(4), self._kubeconfig)
        other.commit({"README": secrets.token_hex(4)})
        return other

    def copy(self):
        """The same history under another URL."""
        other = Source(self._folder / secrets.token_hex(4), self._kubeconfig)
        other.git("pull", self.url, "main")
        other.force_push("HEAD")
        return other

    def once(self, *options):
        return TODAY.slurmcd("run", "--once", f"--repo={self.url}", f"--cache={self._folder}/cache", *options)

    def deploy(self, files):
        revision, done = self.push(files), self.once()
        assert done.returncode == 0, done
        return revision

    def daemon(self, *options):
        folder = self._folder / secrets.token_hex(4)
        return closing(DaemonProcess(folder, self.url, *options, kubeconfig=self._kubeconfig))


def first_state(daemon, name, revision, *, but=()):
    """The first that the daemon logs for a commit."""

    def logged():
        states = daemon.events("state", cluster=name, desiredRevision=revision)
        return [each for each in states if each["state"] not in but]

    return eventually(logged, 90, explain=daemon.log)[0]


@pytest.fixture
def source(apiserver, kube, name, tools, tmp_path, monkeypatch):
    use_helm(monkeypatch, tools)
    yield Source(tmp_path, apiserver.kubeconfig)
    # `status` with no name would show it to later tests.
    kube.delete(record_of(name))
