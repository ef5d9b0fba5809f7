"""No kubelet runs here, so a sound cluster gets as far as Applying."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys

import pytest
import requests
import yaml

from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from tests.support.daemon import DaemonProcess
from tests.support.repository import Repository
from tests.support.servers import free_port, git_backend, http_server
from tests.support.waiting import eventually

NO_POLL = "--poll=86400"
TYPO = "MaxJobCount=20000 MinJobAge=5\n"


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def name():
    return f"c{secrets.token_hex(4)}"


@pytest.fixture
def kube(apiserver):
    return Clients(kubeconfig=apiserver.kubeconfig).get()


@pytest.fixture
def start(apiserver, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(url, *options, kubeconfig=apiserver.kubeconfig, **env):
            daemon = DaemonProcess(
                tmp_path / secrets.token_hex(4), url, *options, kubeconfig=kubeconfig, **env
            )
            return stack.enter_context(contextlib.closing(daemon))

        yield start


@pytest.fixture
def served(tmp_path):
    """The repository over HTTP, so that no file event tells of a push."""
    with http_server(git_backend(tmp_path, lambda: "bot:hunter2")) as url:
        yield url.replace("//", "//bot:hunter2@") + "/fleet.git"


@pytest.fixture
def slurmcd(apiserver, tmp_path):
    def slurmcd(*args, kubeconfig=apiserver.kubeconfig):
        env = os.environ | {"KUBECONFIG": str(kubeconfig), "XDG_CACHE_HOME": str(tmp_path)}
        command = [sys.executable, "-m", "reconciler", *args]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    return slurmcd


def cluster(name, conf="MaxJobCount=20000\n", settings=""):
    return {f"clusters/{name}/cluster.yaml": settings, f"clusters/{name}/extra.conf": conf}


def test_once_prints_the_file_and_line_and_exits_1(repo, name, slurmcd):
    repo.push(cluster(name, TYPO))
    done = slurmcd("run", "--repo", repo.url, "--once")
    assert done.returncode == 1
    assert done.stdout.startswith(f"{name}: Rejected")
    assert f"clusters/{name}/extra.conf:1: error" in done.stdout


def test_once_says_in_one_line_why_it_cannot_start(repo, name, slurmcd, tmp_path):
    def message(url, *options, **more):
        done = slurmcd("run", "--repo", url, "--once", *options, **more)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
        return done.stderr

    assert "has no branch main" in message(repo.url)
    repo.push(cluster(name))
    assert "no kubeconfig" in message(repo.url, kubeconfig=tmp_path / "none")
    assert "no elsewhere/NAME/cluster.yaml" in message(repo.url, "--path", "./elsewhere/")
    assert "Can't fetch from http://127.0.0.1" in message(f"http://bot:hunter2@127.0.0.1:{free_port()}/a.git")


def test_a_local_push_needs_no_poll_and_a_broken_cluster_blocks_no_other(repo, name, start):
    repo.push(cluster(name, TYPO) | cluster(f"{name}-other", TYPO))
    daemon = start(repo.url, NO_POLL)
    daemon.wait_for("state", cluster=f"{name}-other")
    revision = repo.push(cluster(name))
    daemon.wait_for("state", cluster=name, state="Applying", desiredRevision=revision)
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait(60) == 0


def test_with_no_event_the_poll_finds_the_commit_and_an_outage_is_told_once(repo, name, start, served):
    repo.push(cluster(name, TYPO))
    daemon = start(served, "--poll=0.1", "--listen=0")
    url = daemon.wait_for("listening")["url"]
    assert url.startswith("http://127.0.0.1:")
    daemon.wait_for("state")
    assert requests.get(f"{url}/readyz").ok
    away = repo.bare.rename(repo.bare.with_name("away"))
    eventually(lambda: 'slurmcd_fetches_total{result="failed"} 3' in requests.get(f"{url}/metrics").text)
    assert [requests.get(f"{url}/{probe}").status_code for probe in ("healthz", "readyz")] == [200, 503]
    assert len(daemon.events("source-failed")) == 1
    away.rename(repo.bare)
    daemon.wait_for("state", desiredRevision=repo.push(cluster(name)))
    assert daemon.events("source-recovered")
    assert "hunter2" not in daemon.log() + requests.get(url).text


def test_a_deleted_object_comes_back(repo, name, start, kube):
    repo.push(cluster(name))
    start(repo.url, NO_POLL).wait_for("state", state="Applying")
    service = eventually(lambda: kube.list("v1", "Service", name))[0]
    kube.delete(Ref.of(service))
    assert eventually(lambda: kube.get(Ref.of(service)))["metadata"]["uid"] != service["metadata"]["uid"]


def test_a_context_that_never_answers_holds_up_no_other(repo, name, start, apiserver, tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        config = json.loads(apiserver.kubeconfig.read_text())
        server = f"http://127.0.0.1:{silent.getsockname()[1]}"
        config["clusters"].append({"name": "dead", "cluster": {"server": server}})
        config["contexts"].append({"name": "dead", "context": {"cluster": "dead", "user": "test"}})
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        for n in range(20):
            repo.commit(cluster(f"a{n}", settings="context: dead"))
        repo.push(cluster(name, TYPO))
        daemon = start(repo.url, "--concurrency=1", kubeconfig=tmp_path / "kubeconfig")
        daemon.wait_for("state", cluster=name)
        assert daemon.events("state")[0]["cluster"] == name


def test_an_unsigned_commit_is_not_applied_and_its_status_says_so(repo, name, start, served, kube, tmp_path):
    revision = repo.push(cluster(name))
    (tmp_path / "signers").touch()
    posts = []
    with http_server(lambda request: posts.append(request) or (201, {}, b"{}")) as api:
        options = f"--ssh-signers={tmp_path / 'signers'}", "--commit-status=github", f"--api-url={api}"
        daemon = start(served, *options, SLURMCD_STATUS_TOKEN="token")
        assert "is not signed" in daemon.wait_for("source-failed")["message"]
        eventually(lambda: posts)
    assert (posts[0].path, json.loads(posts[0].body)["state"]) == (
        f"/repos/fleet/statuses/{revision}",
        "failure",
    )
    assert kube.get(Ref("v1", "Namespace", "", name)) is None


def test_a_webhook_to_the_standby_reaches_the_leader_and_the_standby_takes_over(repo, name, start, served):
    repo.push(cluster(name, TYPO))
    options = NO_POLL, "--listen=0", "--leader-elect", f"--lease=default/{name}", "--lease-duration=3600"
    leader = start(served, *options)
    leader.wait_for("state")
    standby = start(served, *options, SLURMCD_WEBHOOK_SECRET="s3cret")
    url = standby.wait_for("listening")["url"]
    eventually(lambda: requests.get(f"{url}/readyz").ok)
    revision = repo.push(cluster(name, "\n" + TYPO))
    assert requests.post(f"{url}/webhook", headers={"X-Gitlab-Token": "s3cret"}).status_code == 202
    leader.wait_for("state", desiredRevision=revision)
    assert not standby.events("state")

    unannounced = repo.push(cluster(name))
    leader.process.terminate()
    assert leader.process.wait(60) == 0
    standby.wait_for("state", state="Applying")
    assert [commit["revision"] for commit in standby.events("commit")] == [unannounced]


def test_the_daemon_outlives_the_api_server(repo, name, start, apiserver):
    repo.push(cluster(name, TYPO))
    daemon = start(repo.url, "--leader-elect", f"--lease=default/{name}", "--lease-duration=3")
    daemon.wait_for("state")
    apiserver.stop()
    try:
        eventually(lambda: len(daemon.events("standby")) >= 2)
        revision = repo.push(cluster(name))
    finally:
        apiserver.start()
    daemon.wait_for("state", state="Applying", desiredRevision=revision)


def test_the_installed_roles_are_enough_and_reach_no_further(
    repo, name, start, slurmcd, kube, apiserver, tmp_path
):
    home = f"{name}-home"
    printed = slurmcd(
        "install", "--repo=https://bot:hunter2@git.example/a", f"--namespace={home}", f"--manage={name}"
    )
    assert "hunter2" not in printed.stdout + printed.stderr
    objects = list(yaml.safe_load_all(printed.stdout))
    objects[0]["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    for each in objects:
        kube.apply(each)
    pod = objects[-1]["spec"]["template"]["spec"]
    assert kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": objects[-1]["metadata"], "spec": pod})

    request = f"/api/v1/namespaces/{home}/serviceaccounts/slurmcd/token"
    token = kube.request("POST", request, body={"spec": {}})["status"]["token"]
    kubeconfig = apiserver.kubeconfig_for(token, tmp_path / "kubeconfig")
    repo.push(cluster(name) | cluster(f"{name}-unmanaged"))
    daemon = start(
        repo.url, "--leader-elect", f"--lease={home}/slurmcd", kubeconfig=kubeconfig, SLURMCD_NAMESPACE=home
    )
    daemon.wait_for("state", cluster=name, state="Applying")
    daemon.wait_for("state", cluster=f"{name}-unmanaged", state="Degraded")
    assert kube.list("apps/v1", "StatefulSet", name)
    eventually(lambda: kube.list("v1", "ConfigMap", home))
    daemon.close()
    assert not [line for line in daemon.log().splitlines() if "forbidden" in line and "unmanaged" not in line]
    with pytest.raises(Exception, match="forbidden"):
        Clients(kubeconfig=kubeconfig).get().list("v1", "Secret", "kube-system")
