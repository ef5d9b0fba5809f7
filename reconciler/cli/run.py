"""`slurmcd run`: the daemon."""

import logging
import os
import posixpath
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from reconciler.cli.output import findings_as_text, last_change, point_to_explain, printable
from reconciler.daemon.logs import Formatter, JsonFormatter, log_to_stderr
from reconciler.findings import Finding, Trouble
from reconciler.state.status import State, Status


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


_HELM_LOGINS = {
    "helm-repositories.yaml": "HELM_REPOSITORY_CONFIG",
    "helm-registry.json": "HELM_REGISTRY_CONFIG",
}


class Drift(StrEnum):
    REPAIR = "repair"
    REPORT = "report"


class Service(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"


def _seconds(help: str, least: float = 0.1) -> Any:
    return typer.Option(help=help, metavar="SECONDS", min=least, max=86400)


Branch = Annotated[str, typer.Option(help="The branch to follow.")]
Folder = Annotated[str, typer.Option(help="The folder in the repository that holds the clusters.")]


def run(
    repo: Annotated[
        str, typer.Option(metavar="URL", envvar="SLURMCD_REPO", help="A folder, or an HTTPS or SSH address.")
    ],
    branch: Branch = "main",
    path: Folder = "clusters",
    once: Annotated[
        bool, typer.Option("--once", help="Exit when every cluster has settled: 0 if all are Live, else 1.")
    ] = False,
    log_format: Annotated[
        LogFormat, typer.Option(help="How progress is written to stderr.")
    ] = LogFormat.TEXT,
    secrets: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Git credentials and tokens, a file for each.")
    ] = None,
    poll: Annotated[float, _seconds("Fetch this often, besides on each push that is noticed.")] = 5,
    git_timeout: Annotated[float, _seconds("Give up on a fetch after this long.")] = 60,
    cache: Annotated[
        Path | None,
        typer.Option(help="Where the mirror is kept.", metavar="FOLDER", show_default="~/.cache/slurmcd"),
    ] = None,
    ssh_signers: Annotated[
        Path | None, typer.Option(help="Require a signature by one of these allowed signers.", metavar="FILE")
    ] = None,
    pgp_keys: Annotated[
        Path | None, typer.Option(help="Require a signature by one of these public keys.", metavar="FILE")
    ] = None,
    resync: Annotated[float, _seconds("Compare every cluster with its spec this often.", 1)] = 60,
    concurrency: Annotated[int, typer.Option(help="Passes at once in each kubeconfig context.", min=1)] = 8,
    drift: Annotated[Drift, typer.Option(help="What to do about changes made by hand.")] = Drift.REPAIR,
    preflight: Annotated[bool, typer.Option(help="Boot each change in a scratch slurmctld first.")] = True,
    replay: Annotated[bool, typer.Option(help="There, also replay the live queue under it.")] = True,
    trial: Annotated[bool, typer.Option(help="There, also try a new job under it.")] = True,
    probe: Annotated[
        bool, typer.Option(help="Afterwards, run a job on real workers, and watch users'.")
    ] = True,
    wait_timeout: Annotated[
        float, _seconds("Roll a change back if it gets no further for this long. Jobs have no limit.", 1)
    ] = 900,
    listen: Annotated[
        str | None,
        typer.Option(help="Serve the status page, metrics, probes and webhooks.", metavar="[HOST:]PORT"),
    ] = None,
    commit_status: Annotated[Service | None, typer.Option(help="Post each commit's outcome there.")] = None,
    api_url: Annotated[
        str | None, typer.Option(help="That service's API.", metavar="URL", show_default="from --repo")
    ] = None,
    leader_elect: Annotated[
        bool, typer.Option("--leader-elect", help="Write only while holding a Lease.")
    ] = False,
    lease: Annotated[str, typer.Option(help="The Lease's name.", metavar="[NAMESPACE/]NAME")] = "slurmcd",
    lease_duration: Annotated[float, _seconds("How long a dead leader is waited for.", 2)] = 15,
) -> None:
    """Follow a branch, and keep every cluster in it live."""
    from reconciler.daemon.settings import Election, Settings
    from reconciler.git.mirror import default_cache
    from reconciler.git.remote import Remote
    from reconciler.git.secrets import Secrets
    from reconciler.git.signatures import Signers

    for flag, file in {"--ssh-signers": ssh_signers, "--pgp-keys": pgp_keys}.items():
        if file and not file.is_file():
            raise typer.BadParameter(f"{file} is not a file.", param_hint=flag)
    if secrets and not secrets.is_dir():
        raise typer.BadParameter(f"{secrets} is not a folder.", param_hint="--secrets")
    if not re.fullmatch(r"([a-z0-9-]+/)?[a-z0-9.-]+", lease):
        raise typer.BadParameter("Give NAME or NAMESPACE/NAME, in lower case.", param_hint="--lease")
    for secret, variable in _HELM_LOGINS.items():
        if file := Secrets(secrets).file(secret):
            os.environ[variable] = str(file)
    namespace, _, name = lease.rpartition("/")
    settings = Settings(
        remote=Remote.parse(repo, branch, Secrets(secrets)),
        path=clusters_folder(path),
        cache=cache or default_cache(),
        git_timeout=git_timeout,
        signers=Signers(ssh_signers, pgp_keys) if ssh_signers or pgp_keys else None,
        once=once,
        poll=poll,
        resync=resync,
        concurrency=concurrency,
        repair_drift=drift is Drift.REPAIR,
        preflight=preflight,
        replay=replay,
        trial=trial,
        probe=probe,
        wait_timeout=wait_timeout,
        election=Election(namespace=namespace, name=name, seconds=lease_duration) if leader_elect else None,
        listen=_address(listen) if listen else None,
        commit_status=commit_status,
        api_url=api_url,
    )
    log_to_stderr(JsonFormatter() if log_format is LogFormat.JSON else _TextFormatter())

    from reconciler.daemon.loop import Daemon

    daemon = Daemon(settings)
    statuses = daemon.run()
    if not once:
        return
    if not statuses and not daemon.interrupted:
        raise Trouble(
            f"The branch {branch} has no {posixpath.join(settings.path, 'NAME/cluster.yaml')}.",
            "Make one with `slurmcd init NAME` and push it, or give --path.",
        )
    for status in statuses:
        print(_report(status))
    point_to_explain(finding for status in statuses for finding in status.findings)
    if daemon.interrupted or any(status.state is not State.LIVE or status.gate for status in statuses):
        raise typer.Exit(1)


def clusters_folder(path: str) -> str:
    folder = posixpath.normpath(path)
    if folder.startswith("/") or folder.split("/")[0] == "..":
        raise typer.BadParameter(
            "Give a folder inside the repository, such as clusters.", param_hint="--path"
        )
    return "" if folder == "." else folder


def _address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise typer.BadParameter(
            "Give PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080.", param_hint="--listen"
        )
    return host.strip("[]") or "127.0.0.1", int(port)


def _report(status: Status) -> str:
    headline = f"{status.name}: {status.state} at {status.desired_revision[:7]}. {status.message}"
    return _with_details(headline, [], status.findings)


def _with_details(headline: str, changes: list[str], findings: Sequence[Finding]) -> str:
    for finding in findings:  # A state's message is often its first error, which is about to follow in full.
        headline = headline.removesuffix(f"{finding.file}:{finding.line}: {finding.message}")
    details = [*last_change(changes), *findings_as_text(findings).splitlines()]
    return "\n  ".join([printable(headline.rstrip()), *details])


class _TextFormatter(Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        text = _with_details(
            f"{self.formatTime(record, '%H:%M:%S')} {record.getMessage()}",
            fields["changes"] if fields.get("state") == State.LIVE else [],
            [Finding(**finding) for finding in fields.get("findings", [])],
        )
        return f"{text}\n{self.formatException(record.exc_info)}" if record.exc_info else text
