"""A release's daemon and today's go through one story, and whoever listened to the first understands both.

No kubelet runs here, so the story is that of a commit that is rejected.
"""

import json
import re
import secrets
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from reconciler.kube.client import Clients
from tests.support.compatible import losses
from tests.support.daemon import DaemonProcess
from tests.support.released import RELEASES, TODAY, both, every_release, installed
from tests.support.repository import Repository
from tests.support.servers import git_backend, http_server
from tests.support.waiting import eventually

TYPO = "MaxJobCount=20000 MinJobAge=5\n"
IN_THE_STORY = {"USERNAME", "PASSWORD", "WEBHOOK_SECRET", "STATUS_TOKEN", "NOTIFY_URL", "NAMESPACE"}
# The first has a test below, the lab's tiers need the second, and the third is in the rendered scripts.
ELSEWHERE = {"REPO", "LAB", "OOM_CONTAINMENT"}
FOR_TESTS = {"SHARED", "MUTATIONS", "SEED"}


def cluster(name, conf=TYPO):
    return {f"clusters/{name}/cluster.yaml": "", f"clusters/{name}/extra.conf": conf}


def shape(value):
    """JSON with its types in place of its values, and each list as its first entry."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return [shape(each) for each in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


def routes_of(release):
    source = release.read("reconciler/daemon/web.py")
    return [(method.upper(), path) for method, path in re.findall(r'add_(get|post)\("([^"]+)"', source)]


def answers_at(url, routes):
    found = {}
    for method, path in routes:
        for token in ("hook", "wrong"):
            answer = requests.request(method, url + path, headers={"X-Gitlab-Token": token})
            found[f"{method} {path} {token}"] = [
                answer.status_code,
                answer.headers["Content-Type"].split(";")[0],
            ]
    return found


def metrics_at(url, name):
    """Each series, with its value if it is a gauge. The results of passes and fetches depend on timing."""
    found = {}
    for family in text_string_to_metric_families(requests.get(f"{url}/metrics").text):
        for sample in family.samples if family.name.startswith("slurmcd_") else ():
            labels = {key: value.replace(name, "NAME") for key, value in sample.labels.items()}
            if family.name in ("slurmcd_passes", "slurmcd_fetches"):
                labels = dict.fromkeys(labels)
            is_steady = family.type == "gauge" and "seconds" not in family.name
            found[f"{sample.name} {sorted(labels.items())}"] = sample.value if is_steady else family.type
    return found


def story(version, routes, apiserver, folder):
    name, repo, posts = f"c{secrets.token_hex(4)}", Repository(folder), []
    revision = repo.push(cluster(name))
    with (
        http_server(git_backend(folder, lambda: "bot:hunter2")) as host,
        http_server(lambda request: posts.append(request) or (201, {}, b"{}")) as api,
    ):
        variables = {
            "USERNAME": "bot",
            "PASSWORD": "hunter2",
            "WEBHOOK_SECRET": "hook",
            "STATUS_TOKEN": "token",
            "NOTIFY_URL": f"{api}/notify",
            "NAMESPACE": f"{name}-home",
        }
        assert variables.keys() == IN_THE_STORY
        env = version.env | {f"SLURMCD_{key}": value for key, value in variables.items()}
        options = ["--poll=0.2", "--listen=0", "--commit-status=github", f"--api-url={api}"]
        options += ["--leader-elect", f"--lease=default/{name}", "--lease-duration=3600"]
        daemon = DaemonProcess(
            folder / "daemon", f"{host}/fleet.git", *options, kubeconfig=apiserver.kubeconfig, **env
        )
        with closing(daemon):
            url = daemon.wait_for("listening")["url"]
            daemon.wait_for("state", state="Rejected")

            def posted(path, word):
                return eventually(
                    lambda: [each for each in posts if each.path == path and word in each.body],
                    explain=daemon.log,
                )[0]

            status, notice = (
                posted(f"/repos/fleet/statuses/{revision}", b"failure"),
                posted("/notify", b"Rejected"),
            )
            kube = Clients(kubeconfig=apiserver.kubeconfig).get()
            eventually(lambda: kube.list("v1", "ConfigMap", variables["NAMESPACE"]), explain=daemon.log)
            signs = "slurmcd_passes_total{", "slurmcd_watches_up 1"
            eventually(lambda: all(each in requests.get(f"{url}/metrics").text for each in signs))
            eventually(lambda: requests.get(f"{url}/readyz").ok)
            answers, metrics = answers_at(url, routes), metrics_at(url, name)

            away = repo.bare.rename(folder / "away")
            daemon.wait_for("source-failed")
            in_an_outage = answers_at(url, routes)
            away.rename(repo.bare)
            daemon.wait_for("source-recovered")
            repo.push(dict.fromkeys(cluster(name)) | cluster(f"{name}-next"))
            daemon.wait_for("gone")

    events = {}
    for entry in map(json.loads, daemon.log().splitlines()):
        if entry["event"] != "state" or entry["state"] == "Rejected":
            events.setdefault(entry["event"], shape(entry) | {"level": entry["level"]})
    body = json.loads(status.body)
    return SimpleNamespace(
        routes={"as a rule": answers, "in an outage": in_an_outage},
        metrics=metrics,
        events=events,
        notice=shape(json.loads(notice.body)),
        commit_status=body
        | {"description": shape(body["description"]), "by": status.headers["Authorization"]},
    )


@pytest.fixture(scope="module", params=RELEASES)
def heard(request, apiserver, tmp_path_factory):
    release = installed(request.param)
    routes = routes_of(release)
    assert ("POST", "/webhook") in routes
    old, new = (story(each, routes, apiserver, tmp_path_factory.mktemp("story")) for each in (release, TODAY))
    return SimpleNamespace(release=release, old=old, new=new)


@pytest.mark.parametrize("what", ["routes", "metrics", "events", "notice", "commit_status"])
def test_todays_daemon_says_all_that_the_releases_did(heard, what):
    assert getattr(heard.old, what)
    assert losses(getattr(heard.old, what), getattr(heard.new, what)) == []


def test_the_story_brings_out_every_metric_in_the_releases_manual(heard):
    documented = set(re.findall(r"`(slurmcd_\w+)`", heard.release.read("docs/operating.md")))
    assert documented == {series.split()[0] for series in heard.old.metrics}


@every_release
def test_every_variable_in_the_releases_manual_is_put_to_use(commit):
    pages = [each.read_text(encoding="utf-8") for each in installed(commit).folder.glob("docs/*.md")]
    documented = {each for page in pages for each in re.findall(r"SLURMCD_(\w+)", page)}
    assert documented - FOR_TESTS == IN_THE_STORY | ELSEWHERE


@every_release
def test_variables_name_the_repository_and_the_cache_and_a_releases_cache_is_taken_up(
    commit, kube, name, tmp_path, monkeypatch
):
    repo = Repository(tmp_path)
    monkeypatch.setenv("SLURMCD_REPO", repo.url)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    mirrors = []
    for version in both(commit):
        revision = repo.push(cluster(name))
        done = version.slurmcd("run", "--once")
        assert (done.returncode, done.stdout.split()[:2]) == (1, [f"{name}:", "Rejected"]), done
        found = tmp_path.glob("cache/slurmcd/**/objects")
        mirrors.append({each for each in found if has_commit(each.parent, revision)})
    assert mirrors[0] and mirrors[0] == mirrors[1]


def has_commit(folder, revision):
    command = ["git", "-C", folder, "cat-file", "-e", revision]
    return subprocess.run(command, capture_output=True).returncode == 0


@every_release
def test_a_releases_installation_needs_only_a_new_image(commit, kube, name, apiserver, tmp_path):
    """Today's daemon takes the old Deployment's arguments, and is refused nothing under the old roles."""
    home, repo = f"{name}-home", Repository(tmp_path)
    printed = installed(commit).slurmcd(
        "install", f"--repo={repo.url}", f"--namespace={home}", f"--manage={name}"
    )
    objects = list(yaml.safe_load_all(printed.stdout))
    for each in objects:
        kube.apply(each)
    [deployment] = [each for each in objects if each["kind"] == "Deployment"]
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    command, *options = container["args"]
    assert command == "run"
    request = f"/api/v1/namespaces/{home}/serviceaccounts/slurmcd/token"
    token = kube.request("POST", request, body={"spec": {}})["status"]["token"]
    kubeconfig = apiserver.kubeconfig_for(token, tmp_path / "kubeconfig")
    # The last of a flag counts, and the pod's own address, folders and namespace are not to be had here.
    options.append(f"--lease={home}/slurmcd")
    options += ["--listen=0", f"--secrets={tmp_path}", f"--cache={tmp_path / 'cache'}"]
    env = {each["name"]: each["value"] for each in container["env"]}
    repo.push(cluster(name, "MaxJobCount=20000\n"))

    with closing(
        DaemonProcess(tmp_path / "daemon", repo.url, *options, kubeconfig=kubeconfig, **env)
    ) as daemon:
        daemon.wait_for("state", cluster=name, state="Applying")
        eventually(lambda: kube.list("apps/v1", "StatefulSet", name), explain=daemon.log)
        eventually(lambda: kube.list("v1", "ConfigMap", home), explain=daemon.log)

    assert "forbidden" not in daemon.log()
