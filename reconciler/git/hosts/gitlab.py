"""GitLab, where a pull request is a merge request and a comment is a note."""

from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

from reconciler.git.hosts.host import Host, Result, Verdict


class GitLab(Host):
    TOKEN_VARIABLE = "GITLAB_TOKEN"
    PERMISSIONS = "the scope `api` and the role Developer or above"
    STATES: ClassVar[Mapping[Result, str]] = {
        "pending": "running",
        "failure": "failed",
        "superseded": "canceled",
    }
    EDIT, AUTHOR = "PUT", "author"

    def _locate(self, origin: str, project: str, api_url: str) -> tuple[str, str]:
        api = api_url or f"{origin}/api/v4"
        # Groups nest, so only the API's address tells whether GitLab is served under a path.
        served_at = api.removeprefix(f"{origin}/").removesuffix("api/v4")
        return api, project.removeprefix(served_at)

    @property
    def url(self) -> str:
        return f"{self.api}/projects/{quote(self.project, safe='')}"

    def set_status(self, context: str, verdict: Verdict, branch: str = "") -> None:
        url = f"{self.url}/statuses/{verdict.revision}"
        body = self._status(context, verdict) | ({"ref": branch} if branch else {})
        # GitLab answers so when the commit has that state already, as it may from the last leader.
        self._ask("set a commit status", "POST", url, body, harmless=b"Cannot transition status")

    def head_of(self, pull: int) -> str:
        found = self._read(f"read merge request {pull}", f"{self.url}/merge_requests/{pull}")
        return self._field(found, str, "sha")

    def _comments_url(self, pull: int) -> str:
        return f"{self.url}/merge_requests/{pull}/notes"

    def _comment_url(self, pull: int, id: int) -> str:
        return f"{self._comments_url(pull)}/{id}"
