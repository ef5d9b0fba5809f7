"""`slurmcd comment`: the plan on a pull request, for CI."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from reconciler.cli.output import printable
from reconciler.cli.run import Service
from reconciler.findings import Trouble
from reconciler.git.hosts.checked_out import checked_out_at
from reconciler.git.hosts.host import Host, Verdict
from reconciler.git.hosts.jobs import Job, job_in
from reconciler.git.hosts.plan_comment import Outcome, keep_comment
from reconciler.git.hosts.services import host_of
from reconciler.git.remote import Remote
from reconciler.git.secrets import Secrets

_SAID = {
    Outcome.CREATED: "The plan is in a new comment on pull request {pull}.",
    Outcome.EDITED: "The comment on pull request {pull} has the new plan.",
    Outcome.UNCHANGED: "The comment on pull request {pull} has this plan already.",
    Outcome.NOT_NEEDED: "No cluster changes, so pull request {pull} gets no comment.",
    Outcome.OVERTAKEN: "Commit {head:.12} is not the head of pull request {pull}, so nothing was posted.",
}


def _from_ci(help: str, metavar: str | None = None, **limits: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default="from CI", **limits)


def comment(
    path: Annotated[Path, typer.Argument(help="The repository, or a folder of clusters.")] = Path(),
    base: Annotated[str | None, _from_ci("What the pull request is compared with.", "REVISION")] = None,
    service: Annotated[Service | None, _from_ci("The kind of Git host.")] = None,
    repo: Annotated[str | None, _from_ci("The repository that has the pull request.", "URL")] = None,
    pull: Annotated[int | None, _from_ci("The pull or merge request.", "NUMBER", min=1)] = None,
    head: Annotated[
        str | None, _from_ci("The pushed commit's full id, if the checkout is a merge of it.", "COMMIT")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(help="That service's API.", metavar="URL", show_default="from CI, or --repo")
    ] = None,
    secrets: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Has the file status-token, and perhaps ca.crt.")
    ] = None,
) -> None:
    """Put the plan in one comment on a pull request, and set the status slurmcd/plan. Exit 1 on errors."""
    from reconciler.plan.compare import plan_at
    from reconciler.plan.markdown import as_markdown

    if head and not re.fullmatch(r"[0-9a-f]{40}", head):
        raise typer.BadParameter("Give all 40 characters of the commit's id.", param_hint="--head")
    job = _job_for(service, repo)
    service_name, repo, base = service or job.service, repo or job.repo, base or job.base
    pull = pull or job.pull
    needed = {"--service": service_name, "--repo": repo, "--pull": pull, "--base": base}
    if missing := [flag for flag, value in needed.items() if not value]:
        raise typer.BadParameter(f"Give {', '.join(missing)}, or run this in a CI job for a pull request.")
    host = _host(service_name, repo, api_url or job.api_url, secrets)
    checkout = checked_out_at(path)
    head = head or job.head or checkout.revision
    if not checkout.stands_for(head):
        raise Trouble(
            f"The checkout is at {checkout.revision[:12]}, which is neither {head[:12]} nor a merge of it.",
            "Check out the pull request, or its plan would be that of other files.",
        )

    plan = plan_at(path, base)
    text = as_markdown(plan).replace(host.token, "***")
    # First, so that the job's log has it even if the host refuses it.
    print("\n".join(map(printable, text.splitlines())), end="\n\n", flush=True)
    outcome = keep_comment(host, pull, folder=checkout.folder, head=head, plan=text, is_empty=plan.is_empty)
    print(_SAID[outcome].format(pull=pull, head=head), flush=True)
    if outcome is not Outcome.OVERTAKEN:
        verdict = _verdict(job.shown or head, plan.has_errors, plan.is_empty)
        host.set_status(_status_name(checkout.folder), verdict)
    if plan.has_errors:
        raise typer.Exit(1)


def _job_for(service: str | None, repo: str | None) -> Job:
    """CI's word counts only for its own repository, or another host's token would go to CI's API."""
    job = job_in(os.environ)
    is_same_repo = not repo or repo.rstrip("/").removesuffix(".git") == job.repo
    return job if is_same_repo and service in (None, job.service) else Job()


def _host(service: str, repo: str, api_url: str, secrets: Path | None) -> Host:
    if secrets and not secrets.is_dir():
        raise typer.BadParameter(f"{secrets} is not a folder.", param_hint="--secrets")
    # A remote's `url` is without the login that the address may have.
    host = host_of(service, Remote.parse(repo, "main").url, api_url, Secrets(secrets))
    if not host.token:
        raise Trouble(
            "There is no token.",
            f"Set SLURMCD_STATUS_TOKEN or {host.TOKEN_VARIABLE}, or put the file status-token in the "
            "--secrets folder. A fork's job gets no secrets: run `slurmcd diff --base` there.",
        )
    return host


def _verdict(revision: str, has_errors: bool, is_empty: bool) -> Verdict:
    if has_errors:
        return Verdict(revision, "failure", "The plan has errors. See the comment.")
    return Verdict(revision, "success", "No cluster changes." if is_empty else "The plan is in the comment.")


def _status_name(folder: str) -> str:
    """A second fleet in the repository has its own, so that its success can't replace the first's failure."""
    return "slurmcd/plan" if folder in (".", "clusters") else f"slurmcd/plan/{folder}"
