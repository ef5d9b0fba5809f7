"""Tells others how a commit went: its status at the Git host, and any service that takes a webhook."""

import time
from collections import deque
from datetime import datetime
from html import escape

from reconciler.daemon.background_task import BackgroundTask
from reconciler.daemon.settings import Settings
from reconciler.daemon.status_cache import Overview, StatusCache
from reconciler.daemon.verdicts import CommitAtGate, only_waits, summary, verdict_on
from reconciler.findings import Trouble
from reconciler.git.hosts.host import Verdict
from reconciler.git.hosts.sending import Refused, send
from reconciler.git.hosts.services import host_of
from reconciler.git.secrets import Secrets
from reconciler.state.status import State, Status

_LAST_WORDS = 4  # Seconds that a stopping daemon waits for each kind of notice.
_MOST_QUEUED = 1000
_MOST_AT_GATES = 100


def statuses_url(service: str, repository: str, api_url: str | None) -> str:
    """Where a revision's status is posted, less the revision."""
    return f"{host_of(service, repository, api_url, Secrets()).url}/statuses"


class CommitStatuses:
    def __init__(self, settings: Settings, status_cache: StatusCache) -> None:
        remote = settings.remote
        self._status_cache, self._branch = status_cache, remote.branch
        self._host = host_of(settings.commit_status or "", remote.url, settings.api_url, remote.secrets)
        if not self._host.token:
            raise Trouble(
                "--commit-status needs a token.",
                "Set SLURMCD_STATUS_TOKEN, or put the file status-token in the --secrets folder.",
            )
        # The head's status, and the fleet as it was then.
        self._sent: tuple[Verdict, Overview] | None = None
        # The earlier commits that are still on their way, each with what was last said of it.
        self._at_gates: dict[str, tuple[CommitAtGate, Verdict]] = {}
        # What is yet to be said of commits other than the head.
        self._outbox: dict[str, Verdict] = {}
        self._refused = ""
        self._task = BackgroundTask("commit-status", self._send)
        status_cache.on_change.append(self._task.request)

    def refuse(self, revision: str, reason: str) -> None:
        """For a commit that never reaches the clusters."""
        if self._refused != revision:
            self._refused = revision
            self._outbox[revision] = Verdict(revision, "failure", reason)
            self._task.request()

    def finish(self) -> None:
        self._task.finish(_LAST_WORDS)

    def _send(self) -> None:
        fleet = self._status_cache.overview()
        if fleet.revision:
            self._tell_of_head(fleet)
            self._follow_gates(fleet)
        for revision in list(self._outbox):
            try:
                self._post(self._outbox[revision])
            except Refused:  # As for a commit that a forced push took away. It would hold up the rest.
                del self._outbox[revision]
                self._task.request()
                raise
            del self._outbox[revision]

    def _tell_of_head(self, fleet: Overview) -> None:
        verdict, before = verdict_on(fleet), self._sent
        if before is None or before[0] != verdict:
            self._post(verdict)
        self._sent = verdict, fleet
        # A forced push can make an earlier commit the head again.
        self._at_gates.pop(fleet.revision, None)
        self._outbox.pop(fleet.revision, None)
        if before is None or before[0].result != "pending" or before[0].revision == fleet.revision:
            return
        said, then = before
        if only_waits(then):
            self._at_gates[said.revision] = CommitAtGate.at_head_of(then), said
        else:
            self._supersede(said.revision, fleet)

    def _follow_gates(self, fleet: Overview) -> None:
        for revision in list(self._at_gates)[:-_MOST_AT_GATES]:
            del self._at_gates[revision]
            self._supersede(revision, fleet)
        for revision, (commit, said) in list(self._at_gates.items()):
            if (verdict := commit.follow(fleet)) != said:
                self._outbox[revision] = verdict
            self._at_gates[revision] = commit, verdict
            if not commit.awaited:
                del self._at_gates[revision]

    def _supersede(self, revision: str, fleet: Overview) -> None:
        self._outbox[revision] = Verdict(revision, "superseded", f"Superseded by {fleet.revision[:7]}.")

    def _post(self, verdict: Verdict) -> None:
        self._host.set_status("slurmcd", verdict, self._branch)


class Notifications:
    """Each change of a cluster's state goes to the secret `notify-url`, if there is one."""

    def __init__(self, secrets: Secrets, source: str) -> None:
        self._secrets, self._source = secrets, source
        self._started = time.time()
        self._seen: set[str] = set()
        # For each cluster, the commit that last waited there and the reasons that were told.
        self._waits: dict[str, tuple[str, set[str]]] = {}
        self._outbox: deque[Status] = deque(maxlen=_MOST_QUEUED)
        self._task = BackgroundTask("notification", self._drain)

    def send(self, status: Status) -> None:
        first = status.name not in self._seen
        self._seen.add(status.name)
        # What was so before this daemon started is no news. `since` is in whole seconds.
        old = first and status.since and datetime.fromisoformat(status.since).timestamp() < self._started - 1
        if status.state is State.WAITING and not self._is_new_wait(status):
            return
        if status.state is not State.APPLYING and not old and self._secrets.text("notify-url"):
            self._outbox.append(status)
            self._task.request()

    def finish(self) -> None:
        self._task.finish(_LAST_WORDS)

    def _is_new_wait(self, status: Status) -> bool:
        revision, reason = _commit_of(status), status.gate.reason if status.gate else status.message
        waited, reasons = self._waits.get(status.name, ("", set()))
        told = reasons if waited == revision else set()
        self._waits[status.name] = revision, told | {reason}
        return reason not in told

    def _drain(self) -> None:
        while self._outbox:
            status = self._outbox.popleft()
            try:
                self._post(status)
            except Refused:
                raise  # It would be refused again, and hold up the rest.
            except Trouble:
                if len(self._outbox) < _MOST_QUEUED:
                    self._outbox.appendleft(status)
                raise

    def _post(self, status: Status) -> None:
        # Chat services read <...> as a link or a mention.
        text = escape(f"{_commit_of(status)[:7]}: {summary(status)}", quote=False)
        body = {"text": text, "source": self._source, "cluster": status.to_json()}
        answer = send("POST", self._secrets.text("notify-url"), body, self._secrets)
        if answer.code >= 300:
            message = f"{answer.host} answered a notice with HTTP {answer.code}."
            raise Trouble(message) if answer.may_pass else Refused(message, "Check the address.")


def _commit_of(status: Status) -> str:
    """The one that its state is about."""
    if status.state is State.WAITING and status.gate and status.gate.waiting:
        return status.gate.waiting[0]
    return status.desired_revision
