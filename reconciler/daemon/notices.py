"""Tells others how a commit went: its status at GitHub or GitLab, and any service that takes a webhook."""

import os
import re
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from reconciler.daemon.background_task import BackgroundTask
from reconciler.daemon.settings import Settings
from reconciler.daemon.status_cache import Overview, StatusCache
from reconciler.findings import Trouble, errors_in
from reconciler.git.secrets import Secrets
from reconciler.state.status import State, Status

_TIMEOUT = 10
_LAST_WORDS = 4  # Seconds that a stopping daemon waits for each kind of notice.
_MOST_QUEUED = 1000
_LONGEST_DESCRIPTION = 140  # GitHub refuses more.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://(?:[^@/]+@)?(?P<host>[^:/]+)(?P<port>:\d+)?|(?:[^@/]+@)?(?P<scp_host>[^:/]+):)"
    r"/?(?P<project>.+?)(?:\.git)?/?"
)

Result = Literal["pending", "success", "failure", "superseded"]
_GITHUB_STATES = {"superseded": "error"}
_GITLAB_STATES = {"pending": "running", "failure": "failed", "superseded": "canceled"}


@dataclass(frozen=True)
class Verdict:
    revision: str
    result: Result
    description: str


def summary(status: Status) -> str:
    """One line, with the file and line first, since a service may cut it short."""
    errors = errors_in(status.findings)
    cause = f"{errors[0].file}:{errors[0].line}: {errors[0].message}" if errors else status.message
    return " ".join(f"{status.name} is {status.state}{': ' if cause else '.'}{cause}".split())


def verdict_on(fleet: Overview) -> Verdict:
    """One for the whole fleet: a status for each of 200 clusters would meet GitHub's rate limit."""
    states = Counter(status.state for status in fleet.clusters)
    well = (State.LIVE, State.APPLYING, State.SUSPENDED)
    failed = [status for status in fleet.clusters if status.state not in well]
    if failed:
        first = min(failed, key=lambda status: status.name not in fleet.were_live)
        others = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
        return Verdict(fleet.revision, "failure", summary(first) + others)
    if not fleet.clusters:
        return Verdict(fleet.revision, "failure", "The commit holds no cluster.")
    if states[State.APPLYING]:
        return Verdict(fleet.revision, "pending", "Applying.")
    suspended = f", {states[State.SUSPENDED]} suspended" if states[State.SUSPENDED] else ""
    description = f"Live in {states[State.LIVE]} of {len(fleet.clusters)} clusters{suspended}."
    return Verdict(fleet.revision, "success" if states[State.LIVE] else "pending", description)


def statuses_url(service: str, repository: str, api_url: str | None) -> str:
    """Where a revision's status is posted, less the revision."""
    address = _ADDRESS.fullmatch(repository)
    if address is None:
        raise Trouble(f"--commit-status needs a repository at {service}, and {repository} is not at one.")
    host = address["host"] or address["scp_host"]
    over_http = address["scheme"] in ("http", "https")
    origin = f"{address['scheme']}://{host}{address['port'] or ''}" if over_http else f"https://{host}"
    if service == "gitlab":
        api = api_url or f"{origin}/api/v4"
        return f"{api.rstrip('/')}/projects/{quote(address['project'], safe='')}/statuses"
    api = api_url or ("https://api.github.com" if host == "github.com" else f"{origin}/api/v3")
    return f"{api.rstrip('/')}/repos/{quote(address['project'])}/statuses"


class CommitStatuses:
    def __init__(self, settings: Settings, status_cache: StatusCache) -> None:
        self._status_cache, self._remote = status_cache, settings.remote
        self._service = settings.commit_status or ""
        self._url = statuses_url(self._service, settings.remote.url, settings.api_url)
        if not self._remote.secrets.text("status-token"):
            raise Trouble(
                "--commit-status needs a token.",
                "Set SLURMCD_STATUS_TOKEN, or put the file status-token in the --secrets folder.",
            )
        self._sent: Verdict | None = None
        self._refusal: Verdict | None = None
        self._sent_refusal: Verdict | None = None
        self._task = BackgroundTask("commit-status", self._send)
        status_cache.on_change.append(self._task.request)

    def refuse(self, revision: str, reason: str) -> None:
        """For a commit that never reaches the clusters."""
        if self._refusal is None or self._refusal.revision != revision:
            self._refusal = Verdict(revision, "failure", reason)
            self._task.request()

    def finish(self) -> None:
        self._task.finish(_LAST_WORDS)

    def _send(self) -> None:
        fleet = self._status_cache.overview()
        if fleet.revision and (verdict := verdict_on(fleet)) != self._sent:
            self._post(verdict)
            before, self._sent = self._sent, verdict
            if before and before.result == "pending" and before.revision != verdict.revision:
                self._post(Verdict(before.revision, "superseded", f"Superseded by {verdict.revision[:7]}."))
        if (refusal := self._refusal) and refusal != self._sent_refusal:
            self._post(refusal)
            self._sent_refusal = refusal

    def _post(self, verdict: Verdict) -> None:
        # GitHub also refuses characters that take four bytes.
        text = "".join(c if c.isprintable() and ord(c) <= 0xFFFF else "?" for c in verdict.description)
        if len(text) > _LONGEST_DESCRIPTION:
            text = text[: _LONGEST_DESCRIPTION - 1] + "…"
        body = {"context": "slurmcd", "description": text}
        headers = {"Authorization": f"Bearer {self._remote.secrets.text('status-token')}"}
        if self._service == "gitlab":
            body |= {"state": _GITLAB_STATES.get(verdict.result, verdict.result), "ref": self._remote.branch}
        else:
            body["state"] = _GITHUB_STATES.get(verdict.result, verdict.result)
            headers["Accept"] = "application/vnd.github+json"
        # GitLab answers so when the commit has that state already, as it may from the last leader.
        _post(
            f"{self._url}/{verdict.revision}",
            body,
            headers,
            self._remote.secrets,
            harmless="Cannot transition status",
        )


class Notifications:
    """Each change of a cluster's state goes to the secret `notify-url`, if there is one."""

    def __init__(self, secrets: Secrets, source: str) -> None:
        self._secrets, self._source = secrets, source
        self._started = time.time()
        self._seen: set[str] = set()
        self._outbox: deque[Status] = deque(maxlen=_MOST_QUEUED)
        self._task = BackgroundTask("notification", self._drain)

    def send(self, status: Status) -> None:
        first = status.name not in self._seen
        self._seen.add(status.name)
        # What was so before this daemon started is no news. `since` is in whole seconds.
        old = first and status.since and datetime.fromisoformat(status.since).timestamp() < self._started - 1
        if status.state is not State.APPLYING and not old and self._secrets.text("notify-url"):
            self._outbox.append(status)
            self._task.request()

    def finish(self) -> None:
        self._task.finish(_LAST_WORDS)

    def _drain(self) -> None:
        while self._outbox:
            status = self._outbox.popleft()
            # Chat services read <...> as a link or a mention.
            text = escape(f"{status.desired_revision[:7]}: {summary(status)}", quote=False)
            body = {"text": text, "source": self._source, "cluster": status.to_json()}
            try:
                _post(self._secrets.text("notify-url"), body, {}, self._secrets)
            except _Refused:
                raise  # It would be refused again, and hold up the rest.
            except Trouble:
                if len(self._outbox) < _MOST_QUEUED:
                    self._outbox.appendleft(status)
                raise


class _Refused(Trouble):
    pass


@contextmanager
def _authorities(secrets: Secrets) -> Iterator[str | bool]:
    """`ca.crt` as well as the usual ones, since the Git host may be private and the chat service public."""
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    if not secrets.file("ca.crt"):
        yield True
        return
    usual = Path(os.environ.get("REQUESTS_CA_BUNDLE") or DEFAULT_CA_BUNDLE_PATH)
    with tempfile.NamedTemporaryFile(buffering=0) as both:
        both.write(b"%b\n%b\n" % (usual.read_bytes(), secrets.text("ca.crt").encode()))
        yield both.name


def _post(
    url: str, body: dict[str, Any], headers: dict[str, str], secrets: Secrets, harmless: str = ""
) -> None:
    """Its errors name the host alone, because a webhook's path is often its secret."""
    import requests

    try:
        host = urlsplit(url).hostname or "the webhook's address"
        with (
            _authorities(secrets) as verify,
            requests.post(
                url,
                json=body,
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
                stream=True,
                verify=verify,
            ) as response,
        ):
            code = response.status_code
            answer = next(response.iter_content(4096), b"").decode(errors="replace")
    except ValueError:
        raise _Refused("A notice's address or token is malformed.", "Give an http or https URL.") from None
    except requests.RequestException as error:
        raise Trouble(f"Can't post to {host} ({type(error).__name__}).") from None
    if code < 300 or (harmless and harmless in answer):
        return
    passing = code >= 500 or code in (408, 409, 429)
    raise (Trouble if passing else _Refused)(
        f"{host} answered a notice with HTTP {code}.", "" if passing else "Check the address and the token."
    )
