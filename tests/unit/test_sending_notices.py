import json
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from reconciler.daemon.notices import CommitStatuses, Notifications, statuses_url, verdict_on
from reconciler.daemon.status_cache import Overview, StatusCache
from reconciler.daemon.verdicts import CommitAtGate
from reconciler.findings import Origin, Trouble, error
from reconciler.git.remote import Remote
from reconciler.git.secrets import Secrets
from reconciler.state.status import Gate, State, Status
from tests.support.servers import http_server, self_signed
from tests.support.waiting import eventually

OLD, NEW = "a" * 40, "b" * 40
TYPO = error(
    "two-directives", Origin("clusters/demo/extra.conf", 3), "Two <!here>\non one 🙂" + "x" * 200, ""
)
SOAK = Gate(reason="staging to soak", upstream="staging", waiting=(NEW,))


def status(state, name="demo", **more):
    return Status(name=name, namespace=name, state=state, **{"desired_revision": NEW} | more)


def fleet(*clusters, head=NEW):
    return Overview("fleet.git#main", head, True, list(clusters), frozenset(), [])


@pytest.fixture
def service():
    """Keeps what is posted. It gives the answers in `answers` first, and then 201."""
    service = SimpleNamespace(posts=[], answers=[], open=threading.Event())
    service.open.set()

    def answer(request):
        service.posts.append(SimpleNamespace(**vars(request), json=json.loads(request.body)))
        service.open.wait()
        return service.answers.pop(0) if service.answers else (201, {}, b"{}")

    def post(number):
        eventually(lambda: len(service.posts) >= number)
        return service.posts[number - 1]

    service.post = post
    with http_server(answer) as service.url:
        yield service
        service.open.set()


@pytest.fixture
def reporting(service, monkeypatch):
    monkeypatch.setenv("SLURMCD_STATUS_TOKEN", "hunter2")
    made = []

    def reporting(kind):
        remote = Remote.parse("git@git.example:hpc/fleet.git", "main")
        status_cache = StatusCache(str(remote))
        made.append(
            CommitStatuses(
                SimpleNamespace(remote=remote, commit_status=kind, api_url=service.url), status_cache
            )
        )
        return status_cache, made[-1]

    yield reporting
    for each in made:
        each.finish()


@pytest.fixture
def notifications(service, monkeypatch):
    monkeypatch.setenv("SLURMCD_NOTIFY_URL", f"{service.url}/hunter2")
    notifications = Notifications(Secrets(), "fleet.git#main")
    yield notifications
    notifications.finish()


@pytest.mark.parametrize(
    ("kind", "repository", "url"),
    [
        ("github", "https://github.com/o/r.git", "https://api.github.com/repos/o/r/statuses"),
        ("github", "git@github.com:o/r", "https://api.github.com/repos/o/r/statuses"),
        ("github", "ssh://git@ghe.example:2222/o/r.git", "https://ghe.example/api/v3/repos/o/r/statuses"),
        ("gitea", "git@tea.example:o/r.git", "https://tea.example/api/v1/repos/o/r/statuses"),
        ("gitea", "https://tea.example/git/o/r", "https://tea.example/git/api/v1/repos/o/r/statuses"),
        (
            "gitlab",
            "https://gl.example:8443/g/s/r/",
            "https://gl.example:8443/api/v4/projects/g%2Fs%2Fr/statuses",
        ),
    ],
)
def test_the_api_is_found_from_the_repository(kind, repository, url):
    assert statuses_url(kind, repository, None) == url


def test_the_path_that_gitlab_is_served_at_is_no_part_of_the_project():
    url = statuses_url("gitlab", "https://gl.example/git/g/r", "https://gl.example/git/api/v4/")
    assert url == "https://gl.example/git/api/v4/projects/g%2Fr/statuses"


def test_a_local_repository_has_no_commit_status():
    with pytest.raises(Trouble, match="needs a repository at github"):
        statuses_url("github", "/srv/fleet.git", None)


def test_github_is_told_the_failing_file_and_line(service, reporting):
    status_cache, _ = reporting("github")
    status_cache.advance(NEW, ["demo"])
    assert service.post(1).json["state"] == "pending"
    status_cache.record("demo", status_cache.ticket(), status(State.REJECTED, findings=(TYPO,)))
    post = service.post(2)
    assert (post.path, post.headers["Authorization"]) == (
        f"/repos/hpc/fleet/statuses/{NEW}",
        "Bearer hunter2",
    )
    assert (post.json["state"], post.json["context"]) == ("failure", "slurmcd")
    assert post.json["description"].startswith(
        "demo is Rejected: clusters/demo/extra.conf:3: Two <!here> on one ?"
    )
    assert len(post.json["description"]) == 140


def test_gitlab_hears_of_success_and_no_overtaken_commit_stays_running(service, reporting):
    status_cache, statuses = reporting("gitlab")
    service.answers.append((400, {}, b'{"message":"Cannot transition status via :run from :running"}'))
    status_cache.advance(OLD, ["demo"])
    service.post(1)
    status_cache.advance(NEW, ["demo", "other"])
    service.post(3)
    status_cache.record("demo", status_cache.ticket(), status(State.LIVE))
    status_cache.record("other", status_cache.ticket(), status(State.LIVE, "other"))
    assert service.post(4).json["description"] == "Live in 2 of 2 clusters."
    statuses.finish()
    root = "/projects/hpc%2Ffleet/statuses/"
    told = [(post.path.removeprefix(root), post.json["state"]) for post in service.posts]
    assert told == [(OLD, "running"), (NEW, "running"), (OLD, "canceled"), (NEW, "success")]


def test_the_status_names_what_the_commit_broke_before_what_was_broken_already():
    status_cache = StatusCache("fleet.git#main")
    status_cache.record("a", status_cache.ticket(), status(State.HELD, "a"))
    status_cache.record("b", status_cache.ticket(), status(State.LIVE, "b"))
    status_cache.advance(NEW, ["b"])
    status_cache.record("b", status_cache.ticket(), status(State.ROLLED_BACK, "b"))
    assert verdict_on(status_cache.overview()).description == "b is RolledBack. (and 1 more)"


@pytest.mark.parametrize("state", [State.WAITING, State.LIVE, State.APPLYING, State.ROLLED_BACK])
def test_a_cluster_at_a_gate_has_not_taken_the_head_whatever_its_state(state):
    behind = status(State.WAITING, "asia", gate=Gate(reason="prod-east", upstream="prod-east"))
    at_gate = status(state, "prod-east", gate=SOAK, desired_revision=OLD)
    verdict = verdict_on(fleet(behind, at_gate, status(State.LIVE, "staging")))
    assert verdict.result == "pending"
    assert verdict.description == "Live in 1 of 3 clusters; prod-east waits for staging to soak (and 1 more)."


def test_a_failure_upstream_is_not_hidden_by_those_that_wait_for_it():
    verdict = verdict_on(fleet(status(State.WAITING, gate=SOAK), status(State.ROLLED_BACK, "staging")))
    assert (verdict.result, verdict.description) == ("failure", "staging is RolledBack.")


def test_a_commit_that_is_overtaken_at_a_gate_stays_pending_until_it_is_rolled_out(service, reporting):
    status_cache, statuses = reporting("gitea")

    def said_of(revision):
        return [post.json["state"] for post in service.posts if post.path.endswith(revision)]

    def record(*clusters):
        for each in clusters:
            status_cache.record(each.name, status_cache.ticket(), each)

    record(status(State.LIVE, "staging"), status(State.WAITING, "prod", gate=SOAK))
    status_cache.advance(OLD, [])
    service.post(1)
    status_cache.advance(NEW, ["staging"])
    assert service.post(3).json["description"] == "On its way to prod, ahead of newer commits."
    record(
        status(State.LIVE, "staging"),
        status(State.WAITING, "prod", gate=SOAK, live_revision=OLD, message="On."),
    )
    eventually(lambda: "success" in said_of(OLD))
    statuses.finish()
    assert (said_of(OLD), set(said_of(NEW))) == (["pending", "pending", "success"], {"pending"})


@pytest.mark.parametrize(
    ("prod", "result", "is_final"),
    [
        (status(State.LIVE, gate=SOAK, live_revision="0" * 40), "pending", False),
        (status(State.APPLYING, gate=SOAK, desired_revision=OLD, live_revision=OLD), "pending", False),
        (status(State.HELD, gate=SOAK, desired_revision=OLD), "failure", False),
        (status(State.ROLLED_BACK, gate=SOAK, desired_revision=OLD), "failure", True),
        (status(State.ROLLED_BACK), "pending", False),
        (status(State.LIVE), "success", True),
    ],
)
def test_an_overtaken_commit_is_judged_by_the_cluster_that_it_waited_for(prod, result, is_final):
    commit = CommitAtGate.at_head_of(fleet(status(State.WAITING, gate=SOAK), head=OLD))
    assert (commit.follow(fleet(prod)).result, not commit.awaited) == (result, is_final)


def test_a_wait_is_told_once_for_each_commit_and_reason(service, notifications):
    window, next_commit = replace(SOAK, reason="a window"), replace(SOAK, waiting=("c" * 40, NEW))
    for number, gate in enumerate([SOAK, SOAK, window, SOAK, next_commit, next_commit]):
        notifications.send(status(State.WAITING, gate=gate, message=f"Pass {number}."))
    notifications.send(status(State.LIVE))
    service.post(4)
    assert [post.json["text"] for post in service.posts] == [
        "bbbbbbb: demo is Waiting: Pass 0.",
        "bbbbbbb: demo is Waiting: Pass 2.",
        "ccccccc: demo is Waiting: Pass 4.",
        "bbbbbbb: demo is Live.",
    ]


def test_an_unsigned_commit_is_marked_failed(service, reporting):
    _, statuses = reporting("github")
    statuses.refuse(NEW, "Commit bbbbbbb is not signed.")
    assert service.post(1).json["state"] == "failure"


def test_a_service_that_hangs_and_fails_blocks_nothing_and_gets_the_last_word(service, reporting, caplog):
    status_cache, _ = reporting("github")
    service.open.clear()
    service.answers.append((502, {}, b"bad token hunter2"))
    status_cache.advance(NEW, ["demo"])
    service.post(1)
    status_cache.record("demo", status_cache.ticket(), status(State.LIVE))
    service.open.set()
    assert service.post(2).json["state"] == "success"
    assert "HTTP 502" in caplog.text
    assert "hunter2" not in caplog.text


def test_the_generic_webhook_gets_each_outcome_in_order_despite_a_failure(service, notifications, caplog):
    service.answers.append((503, {}, b""))
    notifications.send(status(State.LIVE, "old", since="2020-01-01T00:00:00Z"))
    for each in (status(State.APPLYING), status(State.REJECTED, findings=(TYPO,)), status(State.LIVE)):
        notifications.send(each)
    service.post(3)
    assert [post.json["cluster"]["state"] for post in service.posts] == ["Rejected", "Rejected", "Live"]
    assert "extra.conf:3: Two &lt;!here&gt;" in service.post(1).json["text"]
    assert "HTTP 503" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_notice_that_is_refused_or_redirected_holds_up_no_other(service, notifications):
    service.answers.append((307, {"Location": "/elsewhere"}, b""))
    notifications.send(status(State.HELD))
    notifications.send(status(State.LIVE))
    assert (service.post(2).path, service.post(2).json["cluster"]["state"]) == ("/hunter2", "Live")


@pytest.mark.parametrize("signer", ["private", "usual"])
def test_notices_trust_the_given_authority_beside_the_usual_ones(tmp_path, monkeypatch, signer):
    for name in ("private", "usual"):
        (tmp_path / name).mkdir()
    pairs, posts = {name: self_signed(tmp_path / name) for name in ("private", "usual")}, []
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pairs["usual"][0]))
    with http_server(lambda request: posts.append(request) or (200, {}, b""), pairs[signer]) as url:
        monkeypatch.setenv("SLURMCD_NOTIFY_URL", url)
        notifications = Notifications(Secrets(tmp_path / "private"), "fleet.git#main")
        notifications.send(status(State.LIVE))
        eventually(lambda: posts)
        notifications.finish()
    assert json.loads(posts[0].body)["cluster"]["state"] == "Live"
