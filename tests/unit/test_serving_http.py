import base64
import hmac
import http.client
import re
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from reconciler.cluster.stops import drift
from reconciler.daemon.status_cache import StatusCache
from reconciler.daemon.web import serve
from reconciler.daemon.webhook import MAX_BODY_BYTES
from reconciler.findings import Origin, Trouble, error
from reconciler.git.secrets import Secrets
from reconciler.state.status import Commit, State, Status
from tests.support.programs import require

OLD, NEW = "a" * 40, "b" * 40
# The example in GitHub's "Validating webhook deliveries".
SECRET, BODY = "It's a Secret to Everybody", b"Hello, World!"
DIGEST = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
SIGNED = {
    "GitHub": {"X-Hub-Signature-256": f"sha256={DIGEST}"},
    "Gitea": {"X-Gitea-Signature": DIGEST},
    "GitLab": {"X-Gitlab-Token": SECRET},
}


@pytest.fixture
def site(tmp_path):
    (tmp_path / "webhook-secret").write_text(f"{SECRET}\n")
    site = SimpleNamespace(
        status_cache=StatusCache("https://git.example/fleet.git#main"), hints=[], faults=[], obstacles=[]
    )
    daemon = SimpleNamespace(
        hint=lambda: site.hints.append(1), faults=lambda: site.faults, obstacles=lambda: site.obstacles
    )
    with serve(("127.0.0.1", 0), Secrets(tmp_path), site.status_cache, daemon) as site.url:
        site.hook = lambda headers, body=BODY: requests.post(f"{site.url}/webhook", body, headers=headers)
        site.port = int(site.url.rpartition(":")[2])
        yield site


def record(status_cache, name, state, revision, **more):
    status = Status(name=name, namespace=name, state=state, desired_revision=revision, **more)
    return status_cache.record(name, status_cache.ticket(), status)


def metrics(site):
    families = text_string_to_metric_families(requests.get(f"{site.url}/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.mark.parametrize("service", SIGNED)
def test_a_signed_webhook_is_a_hint_to_fetch(site, service):
    assert (site.hook(SIGNED[service]).status_code, site.hints) == (202, [1])


@pytest.mark.parametrize(
    "headers",
    [{}, SIGNED["GitHub"], SIGNED["Gitea"], {"X-Gitlab-Token": "é"}, {"X-Gitlab-Token": ""}],
)
def test_a_webhook_with_a_wrong_signature_is_refused(site, headers):
    assert (site.hook(headers, b"another body").status_code, site.hints) == (401, [])


@pytest.mark.parametrize(("age", "code"), [(0, 202), (3600, 401)])
def test_a_gitlab_signing_token_is_checked_with_its_time(site, tmp_path, age, code):
    key, sent = bytes(range(32)), str(int(time.time() - age))
    (tmp_path / "webhook-secret").write_bytes(b"whsec_" + base64.b64encode(key))
    proof = base64.b64encode(hmac.digest(key, f"id1.{sent}.".encode() + BODY, "sha256")).decode()
    headers = {"webhook-id": "id1", "webhook-timestamp": sent, "webhook-signature": f"v1,b2xk v1,{proof}"}
    assert site.hook(headers).status_code == code
    assert site.hook(headers, b"another body").status_code == 401


def test_with_no_secret_every_webhook_is_refused_and_a_variable_will_do(site, tmp_path, monkeypatch):
    (tmp_path / "webhook-secret").unlink()
    assert site.hook({"X-Gitlab-Token": ""}).status_code == 403
    monkeypatch.setenv("SLURMCD_WEBHOOK_SECRET", SECRET)
    assert site.hook(SIGNED["GitHub"]).status_code == 202


def test_a_large_webhook_is_refused_whether_or_not_it_says_its_length(site):
    connection = http.client.HTTPConnection("127.0.0.1", site.port)
    connection.request("POST", "/webhook", headers={"Content-Length": MAX_BODY_BYTES + 1})
    assert connection.getresponse().status == 413
    connection.close()
    assert site.hook(SIGNED["GitLab"], iter([bytes(MAX_BODY_BYTES), b"x"])).status_code == 413
    assert site.hook(SIGNED["GitLab"], bytes(MAX_BODY_BYTES)).status_code == 202


def test_a_burst_of_webhooks_is_capped_and_probes_still_answer(site):
    assert any(site.hook(SIGNED["GitHub"]).status_code == 429 for _ in range(2000))
    assert requests.get(f"{site.url}/healthz").ok
    assert metrics(site)["slurmcd_webhooks_total", "too-many"] == 1


def test_a_malformed_request_logs_nothing(site, caplog):
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(b"\x16\x03\x01 not http\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert not caplog.records


def test_probes_say_what_is_wrong(site):
    site.obstacles.append("The branch has not been fetched yet.")
    health, readiness = (requests.get(f"{site.url}/{probe}") for probe in ("healthz", "readyz"))
    assert (health.status_code, readiness.status_code) == (200, 503)
    assert "not been fetched" in readiness.text
    site.faults.append("Fetching has stopped.")
    assert requests.get(f"{site.url}/healthz").status_code == 503


def test_a_port_in_use_is_one_message(site):
    with (
        pytest.raises(Trouble, match=r"Address already in use\.$"),
        serve(("127.0.0.1", site.port), *[None] * 3),
    ):
        pass


def test_metrics_say_not_live_from_the_commit_until_its_own_pass_says_so(site):
    status_cache = site.status_cache
    status_cache.advance(OLD, ["a", "b"])
    record(status_cache, "b", State.LIVE, OLD, live_revision=OLD)
    early = status_cache.ticket()
    status_cache.advance(NEW, ["a"])
    assert (status_cache.superseded("a", early), status_cache.superseded("b", early)) == (True, False)
    status_cache.record("a", early, Status(name="a", namespace="a", state=State.LIVE, desired_revision=OLD))
    assert [metrics(site)["slurmcd_cluster_live", name] for name in "ab"] == [0, 1]
    assert status_cache.overview().clusters[1].live_revision == NEW
    assert record(status_cache, "a", State.LIVE, NEW)
    assert not record(status_cache, "a", State.LIVE, NEW)
    assert metrics(site)["slurmcd_cluster_live", "a"] == 1
    status_cache.record("a", status_cache.ticket(), None)
    assert not [key for key in metrics(site) if "a" in key]


def test_drift_that_is_left_has_a_metric_and_a_repeated_repair_is_news(site):
    site.status_cache.advance(NEW, ["a", "b"])
    record(site.status_cache, "a", State.LIVE, NEW, findings=(drift(Origin("a"), "a value."),))
    repairs = [{"changes": ("repaired",), "steps": {"plan": seconds}} for seconds in (0.1, 0.1, 0.2)]
    assert [record(site.status_cache, "b", State.LIVE, NEW, **each) for each in repairs] == [
        True,
        False,
        True,
    ]
    assert [metrics(site)["slurmcd_cluster_drifted", name] for name in "ab"] == [1, 0]


def test_a_browser_shows_the_fleet_and_keeps_users_text_as_text(site, tmp_path):
    markup = '</pre><img src=x><script>document.title="ran"</script>'
    finding = error("two-directives", Origin("clusters/b/extra.conf", 3), markup, markup, markup)
    site.status_cache.reset(leading=True)
    site.status_cache.advance(NEW, ["a", 'b"><img>'])
    site.status_cache.set_problem("source", markup)
    record(
        site.status_cache,
        "a",
        State.LIVE,
        NEW,
        changes=("MaxJobCount: 1 -> 2", markup),
        steps={"apply": 0.25},
        commit=Commit(NEW, "Ada <ada@example.com>", "2026-03-02T10:15:00+00:00", markup),
        approved_by="grace",
    )
    record(
        site.status_cache,
        'b"><img>',
        State.REJECTED,
        NEW,
        holds="1234abcd",
        live_revision=OLD,
        message=markup,
        findings=(finding,),
    )
    browser = [require("chromium", "chromium"), "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    page = subprocess.run(
        [*browser, *offline, "--dump-dom", site.url], capture_output=True, text=True, timeout=120
    ).stdout
    for shown in (
        "1 Live, 1 Rejected",
        "clusters/b/extra.conf:3",
        "MaxJobCount: 1 -&gt; 2",
        "250 ms",
        "by Ada &lt;ada@example.com&gt; at 2026-03-02T10:15:00+00:00, approved by grace",
        f"--revision {NEW[:12]} --holds 1234abcd",
        OLD[:7],
    ):
        assert shown in page
    assert page.count("&lt;/pre&gt;&lt;img src=x&gt;&lt;script&gt;") == 7
    assert not re.search("<img|<script", re.sub(r'="[^"]*"', "", page))
