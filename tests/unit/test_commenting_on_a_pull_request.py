"""Against stand-ins for GitHub and GitLab. tests/api has the same on a real Gitea."""

import json
import re
import threading

import pytest

from reconciler.findings import Trouble
from reconciler.git.hosts import sending
from reconciler.git.hosts.plan_comment import Outcome, keep_comment
from reconciler.git.hosts.services import host_of
from reconciler.git.secrets import Secrets
from tests.support.commenting import comment, setting, starter
from tests.support.repository import Repository
from tests.support.servers import free_port
from tests.support.stand_in_host import BOT, SOMEONE, TOKEN, stand_in_host

HEAD = "a" * 40
on_both = pytest.mark.parametrize("host", ["github", "gitlab"], indirect=True)


@pytest.fixture
def host(request, monkeypatch):
    monkeypatch.setenv("SLURMCD_STATUS_TOKEN", TOKEN)
    with stand_in_host(getattr(request, "param", "github")) as host:
        host.head = HEAD
        yield host


@pytest.fixture
def repo(tmp_path):
    """On a branch that has yet to change anything."""
    repo = Repository(tmp_path)
    repo.commit(starter())
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.git("switch", "--create", "change")
    return repo


def keep(host, plan="The plan.", folder=".", head=HEAD, is_empty=False):
    client = host_of(host.service, host.repo, None, Secrets())
    return keep_comment(client, 7, folder=folder, head=head, plan=plan, is_empty=is_empty)


def flags(host):
    return f"--service={host.service}", f"--repo={host.repo}", "--pull=7", "--base=main"


def actions(host, folder):
    event = folder / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": host.head}}}))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_SERVER_URL": host.url,
        "GITHUB_API_URL": f"{host.url}/api/v3",
        "GITHUB_REPOSITORY": "hpc/fleet",
        "GITHUB_BASE_REF": "main",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_TOKEN": TOKEN,
    }


def check_out_the_merge(repo):
    """With a main branch that has moved on. Returns that branch's commit, and the merge."""
    repo.git("switch", "main")
    main = repo.commit(starter("clusters/theirs"))
    repo.git("update-ref", "refs/remotes/origin/main", main)
    repo.git("switch", "--detach")
    repo.git("merge", "--no-ff", "--no-edit", "change")
    return main, repo.git("rev-parse", "HEAD")


@on_both
def test_the_comment_is_found_among_many_pages_and_written_only_when_it_changes(host):
    for _ in range(150):
        host.add(SOMEONE, "Before.")
    assert keep(host) is Outcome.CREATED
    for _ in range(150):
        host.add(None, "After, by a deleted account.")
    assert (keep(host), keep(host, "Another plan.")) == (Outcome.UNCHANGED, Outcome.EDITED)
    assert "Another plan." in host.comments[150]["body"]
    assert (len(host.comments), len(host.writes())) == (301, 2)


@on_both
def test_a_copy_or_a_quote_of_the_comment_is_left_alone(host):
    keep(host)
    text = host.comments.pop()["body"]
    host.add(SOMEONE, text)
    host.add(BOT, f"> {text}")
    assert keep(host, "Another plan.") is Outcome.CREATED
    assert [each["body"] for each in host.comments[:2]] == [text, f"> {text}"]


def test_each_folder_has_a_comment_of_its_own(host):
    folders = ["eu --> <b>", "eu", "eu/west"]
    assert [keep(host, folder=each) for each in folders] == [Outcome.CREATED] * 3
    assert [keep(host, folder=each) for each in folders] == [Outcome.UNCHANGED] * 3
    assert re.match(r"<!-- [^<>]* -->\n", host.comments[0]["body"])


@on_both
def test_of_two_comments_that_jobs_made_at_once_the_first_is_kept(host):
    keep(host)
    host.add(BOT, host.comments[0]["body"])
    keep(host, "Another plan.")
    assert [(each["id"], "Another plan." in each["body"]) for each in host.comments] == [(1, True)]


@on_both
def test_a_push_that_comes_while_the_comments_are_read_keeps_the_older_plan_out(host):
    def push(request):
        if request.path.endswith(("comments", "notes")):
            host.head = "b" * 40

    host.interfere = push
    assert (keep(host), host.comments) == (Outcome.OVERTAKEN, [])


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, {}, b""), "wrong, or has expired"),
        ((403, {}, b""), "needs .*pull-requests: write.*fork"),
        ((404, {}, b""), "hpc/fleet has no such thing, the token may not see it"),
        ((403, {"X-RateLimit-Remaining": "0"}, b""), "rate limit. Try again later"),
        ((403, {}, b"You have exceeded a secondary rate limit"), "rate limit. Try again later"),
        ((429, {"Retry-After": "42"}, b""), "rate limit. Try again in 42 s"),
        ((502, {}, TOKEN.encode()), "HTTP 502"),
        ((200, {}, b"<html>Sign in</html>"), "not one that GitHub's API gives"),
        ((200, {}, [[]]), "not one that GitHub's API gives"),
    ],
)
def test_a_refusal_is_explained(host, answer, said):
    host.interfere = lambda request: request.path.endswith("comments") and answer
    with pytest.raises(Trouble) as raised:
        keep(host)
    message = f"{raised.value} {raised.value.fix}"
    assert re.search(said, message)
    assert TOKEN not in message


def test_a_redirect_takes_the_token_nowhere(host):
    with stand_in_host("github") as other:
        host.interfere = lambda request: (307, {"Location": f"{other.url}/api/graphql"}, b"")
        with pytest.raises(Trouble, match="HTTP 307"):
            keep(host)
    assert other.requests == []


def test_a_host_that_hangs_or_is_away_is_named(host, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT", 0.1)
    over = threading.Event()
    host.interfere = lambda request: over.wait() and None
    try:
        with pytest.raises(Trouble, match=r"127.0.0.1 did not answer within"):
            keep(host)
    finally:
        over.set()
    monkeypatch.setattr(sending, "TIMEOUT", 60)
    host.repo = f"http://127.0.0.1:{free_port()}/hpc/fleet"
    with pytest.raises(Trouble, match=r"Can't reach 127.0.0.1"):
        keep(host)


def test_a_login_in_netrc_does_not_replace_the_token(host, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert keep(host) is Outcome.CREATED


def test_a_token_of_two_lines_is_refused_and_not_shown(host, monkeypatch):
    monkeypatch.setenv("SLURMCD_STATUS_TOKEN", f"{TOKEN}\nmore")
    with pytest.raises(Trouble, match=r"^An address or a token is malformed\.$"):
        keep(host)


def test_a_job_of_github_actions_needs_no_options_and_marks_the_head_not_the_merge(host, repo, tmp_path):
    host.head = repo.commit(setting("MaxJobCount=23456"))
    check_out_the_merge(repo)
    done = comment(repo.work, **actions(host, tmp_path))
    assert done.returncode == 0, done.stderr
    [posted] = host.comments
    assert "23456" in posted["body"]
    assert "theirs" not in posted["body"]
    assert host.statuses == [(host.head, "slurmcd/plan", "success")]


@pytest.mark.parametrize("host", ["gitlab"], indirect=True)
@pytest.mark.parametrize("is_merged", [False, True])
def test_a_job_of_gitlab_needs_no_options_and_marks_its_pipelines_commit(host, repo, is_merged):
    base = repo.git("rev-parse", "main")
    built = host.head = repo.commit(setting("MaxJobCount=23456"))
    env = {"GITLAB_CI": "true", "CI_API_V4_URL": f"{host.url}/api/v4", "GITLAB_TOKEN": TOKEN}
    request = {"IID": "7", "PROJECT_URL": host.repo, "DIFF_BASE_SHA": base, "SOURCE_BRANCH_SHA": ""}
    if is_merged:
        main, built = check_out_the_merge(repo)
        request |= {"SOURCE_BRANCH_SHA": host.head, "TARGET_BRANCH_SHA": main}
    env |= {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
    done = comment(repo.work, CI_COMMIT_SHA=built, **env)
    assert done.returncode == 0, done.stderr
    [posted] = host.comments
    assert "23456" in posted["body"]
    assert "theirs" not in posted["body"]
    assert host.statuses == [(built, "slurmcd/plan", "success")]


def test_what_the_base_branch_has_gained_is_not_in_the_plan(host, repo):
    host.head = repo.commit(setting("MaxJobCount=23456"))
    check_out_the_merge(repo)
    repo.git("switch", "change")
    comment(repo.work, *flags(host), GITHUB_TOKEN=TOKEN)
    assert "23456" in host.comments[0]["body"]
    assert "theirs" not in host.comments[0]["body"]


def test_a_shallow_checkout_of_the_merge_is_told_to_fetch_more(host, repo, tmp_path):
    host.head = repo.commit(setting("MaxJobCount=23456"))
    check_out_the_merge(repo)
    repo.git("switch", "--create", "merge")
    repo.git("clone", "--depth=1", f"file://{repo.work}", tmp_path / "shallow")
    assert "fetch-depth: 0" in comment(tmp_path / "shallow", **actions(host, tmp_path)).stderr


def test_a_checkout_of_the_base_gets_no_green_status(host, repo, tmp_path):
    host.head = repo.commit(setting("MaxJobCount=many"))
    repo.git("switch", "main")
    done = comment(repo.work, **actions(host, tmp_path))
    assert (done.returncode, host.requests) == (1, [])
    assert "Check out the pull request" in done.stderr


def test_a_token_for_another_repository_does_not_go_to_the_api_of_the_job(host, repo, tmp_path):
    with stand_in_host("github") as other:
        other.head = host.head = repo.commit(setting("MaxJobCount=23456"))
        comment(repo.work, *flags(other), **actions(host, tmp_path))
    assert (host.requests, len(other.comments)) == ([], 1)


def test_a_second_fleet_has_a_status_of_its_own_and_the_token_may_be_a_file(host, repo, tmp_path):
    host.head = repo.commit(starter("eu/west") | setting("MaxJobCount=many", "eu/west"))
    (tmp_path / "status-token").write_text(f"{TOKEN}\n")
    done = [comment(repo.work, path, *flags(host), "--secrets", tmp_path) for path in ("eu", "clusters")]
    assert [each.returncode for each in done] == [1, 0]
    assert [each[1:] for each in host.statuses] == [
        ("slurmcd/plan/eu", "failure"),
        ("slurmcd/plan", "success"),
    ]
    assert len(host.comments) == 1


def test_no_line_of_a_spec_can_be_a_quick_action_of_gitlabs(host, repo):
    script = "#!/bin/sh\n```\n/merge\n````\n/approve\r/close\n"
    host.head = repo.commit({"clusters/demo/files/hook.sh": script})
    comment(repo.work, *flags(host), GITHUB_TOKEN=TOKEN)
    assert "hook.sh" in host.comments[0]["body"]
    assert not re.search(r"(?m)(^|\r)/", host.comments[0]["body"])


@pytest.mark.parametrize(
    ("more", "token", "said"),
    [
        ([], {}, "Set SLURMCD_STATUS_TOKEN or GITHUB_TOKEN"),
        ([], {"GITLAB_TOKEN": TOKEN}, "There is no token"),
        (["--base=nowhere"], {"GITHUB_TOKEN": TOKEN}, "nowhere"),
        (["--repo=/srv/fleet.git"], {"GITHUB_TOKEN": TOKEN}, "needs a repository at github"),
        (["--api-url=127.0.0.1"], {"GITHUB_TOKEN": TOKEN}, "Give an http or https URL"),
        (["--head=main"], {"GITHUB_TOKEN": TOKEN}, "all 40 characters"),
        (["missing"], {"GITHUB_TOKEN": TOKEN}, "missing"),
    ],
)
def test_a_mistake_is_named_before_the_host_is_asked(host, repo, more, token, said):
    done = comment(repo.work, *flags(host), *more, **token)
    assert (bool(done.returncode), host.requests) == (True, [])
    assert said in done.stderr


def test_outside_ci_the_missing_options_are_named(repo):
    assert "Give --service, --repo, --base," in comment(repo.work, "--pull=7").stderr
