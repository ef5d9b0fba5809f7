"""What GitHub Actions, Gitea Actions and GitLab CI tell a job about its pull request."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the environment does not tell is empty."""

    service: str = ""
    repo: str = ""
    api_url: str = ""
    pull: int = 0
    base: str = ""
    # The pushed commit. The checkout may be a merge of it.
    head: str = ""
    # The commit whose statuses the pull request shows, if that may be another.
    shown: str = ""


def job_in(env: Mapping[str, str]) -> Job:
    if env.get("GITLAB_CI"):
        return _at_gitlab(env)
    if env.get("GITEA_ACTIONS"):  # It sets GitHub's variables too.
        return _of_actions("gitea", env)
    return _of_actions("github", env) if env.get("GITHUB_ACTIONS") else Job()


def _of_actions(service: str, env: Mapping[str, str]) -> Job:
    try:
        pull = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        number, head = int(pull["number"]), str(pull["head"]["sha"])
    except (OSError, ValueError, KeyError, TypeError):  # Another event started the job.
        number, head = 0, ""
    server, name = env.get("GITHUB_SERVER_URL", ""), env.get("GITHUB_REPOSITORY", "")
    branch = env.get("GITHUB_BASE_REF", "")
    return Job(
        service=service,
        repo=server and name and f"{server.rstrip('/')}/{name}",
        api_url=env.get("GITHUB_API_URL", ""),
        pull=number,
        base=branch and f"origin/{branch}",
        head=head,
    )


def _at_gitlab(env: Mapping[str, str]) -> Job:
    def of_request(name: str) -> str:
        return env.get(f"CI_MERGE_REQUEST_{name}", "")

    number, built = of_request("IID"), env.get("CI_COMMIT_SHA", "")
    # The branches' own commits are given only where the pipeline builds their merge.
    return Job(
        service="gitlab",
        repo=of_request("PROJECT_URL") or env.get("CI_PROJECT_URL", ""),
        api_url=env.get("CI_API_V4_URL", ""),
        pull=int(number) if number.isdecimal() else 0,
        base=of_request("TARGET_BRANCH_SHA") or of_request("DIFF_BASE_SHA"),
        head=of_request("SOURCE_BRANCH_SHA") or built,
        # A status on any other would start a pipeline of its own, whose success could stand for this one's.
        shown=built,
    )
