"""The plan, the webhook and the statuses, on a real Gitea. With no kubelet, nothing gets to be Live."""

import contextlib
import json
from html.parser import HTMLParser

import pytest
import requests

from tests.support.commenting import comment, setting, starter
from tests.support.daemon import DaemonProcess
from tests.support.gitea import running_gitea
from tests.support.waiting import eventually

WORKFLOW = "on: pull_request\njobs:\n  plan:\n    runs-on: any\n    steps:\n      - run: slurmcd comment\n"


@pytest.fixture(scope="module")
def gitea(tools):
    """`tools` skips where nothing can be fetched."""
    with running_gitea() as gitea:
        yield gitea


@pytest.fixture
def project(gitea, tmp_path):
    project = gitea.project(tmp_path)
    project.push(starter())
    return project


def plan(project, pull, token=None):
    options = "--service=gitea", f"--repo={project.url}", f"--pull={pull}", "--base=main"
    return comment(project.work, *options, GITEA_TOKEN=token or project.gitea.token())


def status_of_plan(project, revision="HEAD"):
    return project.statuses(project.git("rev-parse", revision)).get("slurmcd/plan", [None])[0]


def test_each_push_edits_the_one_comment_and_gets_a_status(project):
    pull = project.open_pull(setting("MaxJobCount=23456"))
    assert plan(project, pull).returncode == 0
    [first] = project.comments(pull)
    assert "23456" in first["body"]
    assert status_of_plan(project) == "success"
    assert "has this plan already" in plan(project, pull).stdout

    project.push(setting("MaxJobCount=many"))
    assert plan(project, pull).returncode == 1
    [second] = project.comments(pull)
    assert "extra.conf:1" in second["body"]
    assert status_of_plan(project) == "failure"

    project.push(starter())
    assert plan(project, pull).returncode == 0
    [third] = project.comments(pull)
    assert "no cluster" in third["body"].lower()
    assert first["id"] == second["id"] == third["id"]


def test_a_pull_request_that_changes_no_cluster_gets_a_status_alone(project):
    pull = project.open_pull({"README.md": "Words.\n"})
    plan(project, pull)
    assert (project.comments(pull), status_of_plan(project)) == ([], "success")


def test_a_slow_job_for_an_older_push_leaves_the_newer_plan(project):
    pull = project.open_pull(setting("MaxJobCount=23456"))
    project.push(setting("MaxJobCount=34567"))
    plan(project, pull)
    before = project.comments(pull)
    project.git("switch", "--detach", "HEAD^")
    assert "is not the head" in plan(project, pull).stdout
    assert "34567" in before[0]["body"]
    assert (project.comments(pull), status_of_plan(project)) == (before, None)


def test_its_own_comment_is_found_after_many_and_behind_a_copy(project):
    pull = project.open_pull(setting("MaxJobCount=23456"))
    plan(project, pull)
    [own] = project.comments(pull)
    project.ask("DELETE", f"issues/comments/{own['id']}")
    others = [own["body"], *(f"Remark {number}." for number in range(55))]  # A page has 50 at most.
    for text in others:
        project.ask("POST", f"issues/{pull}/comments", {"body": text})
    plan(project, pull)
    project.push(setting("MaxJobCount=34567"))
    plan(project, pull)
    *rest, last = [each["body"] for each in project.comments(pull)]
    assert rest == others
    assert "34567" in last


def test_a_token_that_may_only_read_and_a_wrong_number_are_explained(project):
    pull = project.open_pull(setting("MaxJobCount=23456"))
    done = plan(project, pull, project.gitea.token("read:repository", "read:issue", "read:user"))
    assert done.returncode == 1
    assert f"Can't comment on pull request {pull}" in done.stderr
    assert "write:issue" in done.stderr
    assert "23456" in done.stdout
    assert "HTTP 404" in plan(project, pull + 1).stderr
    assert "wrong, or has expired" in plan(project, pull, "0123456789" * 4).stderr


def test_a_job_of_gitea_actions_needs_no_options_and_no_token_but_its_own(project, tmp_path):
    """The test stands in for the runner: it takes the job from Gitea, and sets the variables as that does."""
    service = f"{project.gitea.url}/api/actions/runner.v1.RunnerService"
    wanted = {
        "name": "stand-in",
        "labels": ["any"],
        **project.ask("POST", "actions/runners/registration-token"),
    }
    runner = requests.post(f"{service}/Register", json=wanted).json()["runner"]
    login = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
    pull = project.open_pull({".gitea/workflows/plan.yaml": WORKFLOW})

    for value in ("23456", "34567"):
        head = project.push(setting(f"MaxJobCount={value}"))

        def job_for_head(head=head):
            task = requests.post(f"{service}/FetchTask", json={}, headers=login).json().get("task")
            return task and task["context"]["event"]["pull_request"]["head"]["sha"] == head and task

        job = eventually(job_for_head)
        (tmp_path / "event.json").write_text(json.dumps(job["context"]["event"]))
        names = ("server_url", "api_url", "repository", "base_ref")
        env = {f"GITHUB_{name.upper()}": job["context"][name] for name in names}
        env |= {"GITEA_ACTIONS": "true", "GITHUB_ACTIONS": "true"}
        env |= {"GITHUB_EVENT_PATH": str(tmp_path / "event.json")}
        done = comment(project.work, GITEA_TOKEN=job["secrets"]["GITEA_TOKEN"], **env)
        assert done.returncode == 0, done.stderr
        [posted] = project.comments(pull)
        assert (posted["user"]["login"], status_of_plan(project)) == ("gitea-actions", "success")
        assert value in posted["body"]


class Page(HTMLParser):
    """The text of a page outside code, inside it, and the tags that lead somewhere."""

    def __init__(self, html):
        super().__init__()
        self.prose, self.code, self.links, self._depth = "", "", [], 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._depth += tag == "code"
        self.links += [value for name, value in attributes if name in ("href", "src") and value[0] != "#"]

    def handle_endtag(self, tag):
        self._depth -= tag == "code"

    def handle_data(self, data):
        if self._depth:
            self.code += data
        else:
            self.prose += data


HOSTILE = "LOUD`</code></details><h1>[a](//127.0.0.1/a)![b](//127.0.0.1/b)|@admin|**x**````<!--"


@pytest.mark.parametrize(
    "files",
    [
        setting(f"MailDomain={HOSTILE}"),
        setting(f"MaxJobCount={HOSTILE}"),
        {"clusters/demo/files/note.sh": f"#!/bin/sh\n```\n````\n~~~\n\n# LOUD @admin\n\n{HOSTILE}\n"},
        {"clusters/demo/files/LOUD`<h1>[a](b) @admin **x**.sh": "#!/bin/sh\n"},
        {"clusters/LOUD`<h1>[a](b) @admin **x**/cluster.yaml": "{}\n"},
    ],
    ids=["a value", "an error", "a file's text", "a file's name", "a cluster's name"],
)
def test_hostile_text_from_a_spec_stays_text(project, files):
    def rendered(text):
        wanted = {"Text": text, "Mode": "comment", "Context": f"/{project.name}"}
        return Page(project.ask("POST", "markup", wanted))

    assert rendered(HOSTILE).links, "as it stands, it should have been markup"
    pull = project.open_pull(files)
    plan(project, pull)
    [posted] = project.comments(pull)
    page = rendered(posted["body"])
    assert "LOUD" in page.code
    assert "LOUD" not in page.prose
    assert [link for link in page.links if f"/{project.name}/commit/" not in link] == []
    assert "edited at each push" in page.prose
    assert "slurmcd plan of" not in page.prose + page.code


def test_a_merge_reaches_the_daemon_by_webhook_and_gets_its_status(project, apiserver, name, tmp_path):
    first = project.push(dict.fromkeys(starter()) | {"README.md": "No cluster yet.\n"})
    token = project.gitea.token()
    options = "--poll=86400", "--listen=0", "--commit-status=gitea"
    env = {"SLURMCD_PASSWORD": token, "SLURMCD_STATUS_TOKEN": token, "SLURMCD_WEBHOOK_SECRET": "sesame"}
    daemon = DaemonProcess(tmp_path / "daemon", project.url, *options, kubeconfig=apiserver.kubeconfig, **env)
    with contextlib.closing(daemon):
        url = daemon.wait_for("listening")["url"]
        daemon.wait_for("commit", revision=first)
        project.add_webhook(f"{url}/webhook", "sesame")
        project.add_webhook(f"{url}/webhook", "another secret")

        folder = f"clusters/{name}"
        merge = project.merge(project.open_pull(starter(folder) | setting("MaxJobCount=many", folder)))

        eventually(lambda: project.statuses(merge).get("slurmcd", [""])[0] == "failure", explain=daemon.log)
        assert f"{folder}/extra.conf:1" in project.statuses(merge)["slurmcd"][1]
        eventually(lambda: 'webhooks_total{result="unsigned"}' in requests.get(f"{url}/metrics").text)
    assert token not in daemon.log()
