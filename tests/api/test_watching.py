import contextlib
import json
import secrets
import threading
import time

import pytest

from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.kube.watch import Watcher
from tests.support.relay import Relay
from tests.support.waiting import eventually


class Scene:
    """A namespace of ConfigMaps, and what a watch on it has seen."""

    def __init__(self, apiserver):
        self.kube = Clients(kubeconfig=apiserver.kubeconfig).get()
        self.namespace = f"watch-{secrets.token_hex(4)}"
        self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        self.events, self.lists, self.watchers = [], [], []

    def make(self, kind, name, api_version="v1", labels=None, **more):
        metadata = {"name": name, "namespace": self.namespace, "labels": labels or {"ours": "yes"}}
        return self.kube.apply({"apiVersion": api_version, "kind": kind, "metadata": metadata, **more})

    def put(self, name, text="", labels=None):
        self.make("ConfigMap", name, labels=labels, data={"key": text})

    def delete(self, name):
        self.kube.delete(Ref("v1", "ConfigMap", self.namespace, name))

    def token(self, account):
        self.make("ServiceAccount", account)
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{account}/token"
        return self.kube.request("POST", path, body={"spec": {}})["status"]["token"]

    def allow(self, account):
        api = "rbac.authorization.k8s.io"
        rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}
        self.make("Role", account, f"{api}/v1", rules=[rule])
        role = {"apiGroup": api, "kind": "Role", "name": account}
        subject = {"kind": "ServiceAccount", "name": account, "namespace": self.namespace}
        self.make("RoleBinding", account, f"{api}/v1", roleRef=role, subjects=[subject])

    def note(self, event_type, found):
        assert found["kind"] == "ConfigMap"
        self.events.append((event_type, found["metadata"]["name"]))

    def watch(self, connect=None, on_event=None, **options):
        watcher = Watcher(
            connect or (lambda: self.kube),
            f"/api/v1/namespaces/{self.namespace}/configmaps",
            on_event or self.note,
            labels="ours",
            on_listed=lambda: self.lists.append(1),
            **options,
        )
        self.watchers.append(watcher)
        watcher.ensure_running()
        return watcher

    def saw(self, event_type, name):
        eventually(lambda: (event_type, name) in self.events, explain=lambda: self.events)

    def threads(self):
        return [thread for thread in threading.enumerate() if self.namespace in thread.name]


@pytest.fixture
def scene(apiserver):
    scene = Scene(apiserver)
    yield scene
    for watcher in scene.watchers:
        watcher.stop()


def test_what_is_there_comes_first_and_then_each_change(scene):
    scene.put("a")
    watcher = scene.watch()
    eventually(lambda: scene.lists)
    scene.put("theirs", labels={"theirs": "yes"})
    scene.put("a", "line\n" * 100_000)
    scene.delete("a")
    scene.saw("DELETED", "a")
    assert scene.events == [("ADDED", "a"), ("MODIFIED", "a"), ("DELETED", "a")]
    watcher.stop()
    eventually(lambda: not scene.threads(), timeout=40)  # The server would end it only after 56 s.


def test_a_long_list_is_read_in_pages(scene):
    for n in range(210):
        scene.put(f"c{n}")
    scene.watch()
    eventually(lambda: scene.lists)
    assert len(set(scene.events)) == len(scene.events) == 210


def test_a_watch_that_goes_silent_reconnects_and_misses_nothing(scene, apiserver, tmp_path):
    with contextlib.closing(Relay(apiserver, tmp_path)) as relay:
        watcher = scene.watch(Clients(kubeconfig=relay.kubeconfig).get, silence=2)
        eventually(lambda: scene.lists)
        scene.put("before")
        scene.saw("ADDED", "before")
        relay.go_dead()
        scene.put("meanwhile")
        eventually(lambda: watcher.problem)
        relay.come_back()
        scene.saw("ADDED", "meanwhile")
        assert (watcher.problem, len(scene.lists), len(scene.events)) == (None, 1, 2)


def test_a_watch_that_gets_410_lists_again_and_tells_what_it_missed(scene, apiserver):
    back = threading.Event()
    for name in ("same", "changed", "deleted"):
        scene.put(name)
    back.set()
    watcher = scene.watch(lambda: back.wait() and scene.kube)
    eventually(lambda: scene.lists)
    back.clear()
    apiserver.stop()
    apiserver.start()
    assert watcher.problem
    scene.kube = Clients(kubeconfig=apiserver.kubeconfig).get()
    scene.put("changed", "new")
    scene.delete("deleted")
    apiserver.stop()  # A restart forgets those events, so the version that the watch holds is too old.
    apiserver.start()
    scene.kube = Clients(kubeconfig=apiserver.kubeconfig).get()
    scene.events.clear()
    back.set()
    eventually(lambda: len(scene.lists) == 2)
    assert scene.events == [("MODIFIED", "changed"), ("DELETED", "deleted")]


def test_a_forbidden_watch_backs_off_says_why_and_works_once_allowed(scene, apiserver, tmp_path):
    clients = Clients(kubeconfig=apiserver.kubeconfig_for(scene.token("late"), tmp_path / "kubeconfig"))
    tries = []
    scene.put("a")
    watcher = scene.watch(lambda: tries.append(time.monotonic()) or clients.get())
    eventually(lambda: len(tries) >= 4)
    assert tries[3] - tries[0] > 1
    assert "forbidden" in watcher.problem
    scene.allow("late")
    scene.saw("ADDED", "a")
    eventually(lambda: watcher.problem is None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("fault", [KeyError, SystemExit])
def test_a_watch_whose_handler_fails_or_whose_thread_dies_loses_no_event(scene, fault):
    faults = [fault]

    def on_event(*event):
        if faults:
            raise faults.pop()
        scene.note(*event)

    watcher = scene.watch(on_event=on_event)
    eventually(lambda: scene.lists)
    scene.put("a")
    eventually(lambda: watcher.ensure_running() or scene.events)
    assert (scene.events, len(scene.threads())) == ([("ADDED", "a")], 1)


@pytest.mark.parametrize("source", ["tokenFile", "exec"])
def test_a_rotated_token_is_taken_up(scene, apiserver, tmp_path, source):
    file = tmp_path / "token"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [str(file)]}

    def issue(token):
        status = {"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
        answer = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "status": status}
        (tmp_path / "new").write_text(json.dumps(answer) if source == "exec" else token)
        (tmp_path / "new").rename(file)

    config = json.loads(apiserver.kubeconfig.read_text())
    config["users"][0]["user"] = {source: plugin if source == "exec" else str(file)}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    issue("expired")
    scene.allow("new")
    scene.put("a")
    watcher = scene.watch(Clients(kubeconfig=tmp_path / "kubeconfig").get)
    eventually(lambda: watcher.problem)
    issue(scene.token("new"))
    scene.saw("ADDED", "a")
