"""A busy API server and a credential plugin that fails, neither of which may stick."""

import json

import pytest

from reconciler.kube import kubeconfig
from reconciler.kube.client import Clients
from reconciler.kube.errors import ApiError
from tests.support.servers import http_server

VERSION = "client.authentication.k8s.io/v1"


def clients_for(apiserver, folder, *, user=None, server=None):
    config = json.loads(apiserver.kubeconfig.read_text())
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] = {"server": server} if server else config["clusters"][0]["cluster"]
    (folder / "kubeconfig").write_text(json.dumps(config))
    return Clients(kubeconfig=folder / "kubeconfig")


@pytest.mark.parametrize(
    ("refusals", "retry_after", "requests", "status"),
    [(2, "0", 3, None), (1, "soon", 2, None), (99, "0", 6, 429), (99, "3600", 1, 429)],
)
def test_a_429_is_tried_again_as_told_but_not_for_ever(
    apiserver, tmp_path, refusals, retry_after, requests, status
):
    bodies = []

    def answer(request):
        bodies.append(request.body)
        return (429, {"Retry-After": retry_after}, b"Busy") if len(bodies) <= refusals else (201, {}, b"{}")

    with http_server(answer) as url:
        kube, failed = clients_for(apiserver, tmp_path, user={"token": "t"}, server=url).get(), None
        try:
            kube.request("POST", "/things", body={"a": 1})
        except ApiError as error:
            failed = error.status
    assert (bodies, failed) == ([b'{"a": 1}'] * requests, status)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo Your session has expired >&2; exit 3", "ended with 3: Your session has expired"),
        ("exec sleep 600", "did not answer in 2 s"),
        ("echo hunter2", "gave no credentials"),
        ("""echo '{"status": {"clientCertificateData": "hunter2"}}'""", "gave no credentials"),
    ],
)
def test_a_failed_plugin_is_quoted_and_asked_again(apiserver, tmp_path, monkeypatch, script, words):
    monkeypatch.setattr(kubeconfig, "PLUGIN_SECONDS", 2)
    plugin = tmp_path / "plugin.sh"
    plugin.write_text(script)
    clients = clients_for(
        apiserver, tmp_path, user={"exec": {"apiVersion": VERSION, "command": "sh", "args": [str(plugin)]}}
    )

    with pytest.raises(ApiError, match=f"credential plugin sh {words}") as caught:
        clients.get()

    assert "hunter2" not in str(caught.value)
    token = json.loads(apiserver.kubeconfig.read_text())["users"][0]["user"]["token"]
    plugin.write_text(f"echo '{json.dumps({'apiVersion': VERSION, 'status': {'token': token}})}'")
    assert clients.get().has_namespace("default")
