"""What slurmcd asks of a Git host, in GitHub's terms. Each service's module says where it differs."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar
from urllib.parse import quote

from reconciler.findings import Trouble
from reconciler.git.hosts.sending import Answer, Refused, send
from reconciler.git.secrets import Secrets

Result = Literal["pending", "success", "failure", "superseded"]
T = TypeVar("T")

_LONGEST_DESCRIPTION = 140  # GitHub refuses more.
_PER_PAGE, _MOST_PAGES = 100, 100


@dataclass(frozen=True)
class Verdict:
    revision: str
    result: Result
    description: str


@dataclass(frozen=True)
class Comment:
    id: int
    author: int
    text: str


class Host(ABC):
    # Where a CI job usually has its token.
    TOKEN_VARIABLE: ClassVar[str]
    # It finishes "The token needs ...".
    PERMISSIONS: ClassVar[str]
    STATES: ClassVar[Mapping[Result, str]] = {"superseded": "error"}
    EDIT, AUTHOR = "PATCH", "user"

    def __init__(self, origin: str, project: str, api_url: str | None, secrets: Secrets) -> None:
        self.api, self.project = self._locate(origin, project, (api_url or "").rstrip("/"))
        self._secrets = secrets

    @abstractmethod
    def _locate(self, origin: str, project: str, api_url: str) -> tuple[str, str]:
        """The API's address, and the repository's name there."""

    @property
    def token(self) -> str:
        return self._secrets.text("status-token") or os.environ.get(self.TOKEN_VARIABLE, "").strip()

    @property
    def url(self) -> str:
        return f"{self.api}/repos/{quote(self.project)}"

    def set_status(self, context: str, verdict: Verdict, branch: str = "") -> None:
        url = f"{self.url}/statuses/{verdict.revision}"
        self._ask("set a commit status", "POST", url, self._status(context, verdict))

    def own_id(self) -> int:
        """Of the account that the token acts as."""
        return self._field(self._read("tell whose the token is", f"{self.api}/user"), int, "id")

    def head_of(self, pull: int) -> str:
        found = self._read(f"read pull request {pull}", f"{self.url}/pulls/{pull}")
        return self._field(found, str, "head", "sha")

    def comments(self, pull: int) -> Iterator[Comment]:
        # Pages go by number, since the link that an answer gives could lead to another host.
        for page in range(1, _MOST_PAGES + 1):
            url = f"{self._comments_url(pull)}?per_page={_PER_PAGE}&page={page}"
            answer = self._ask(f"list the comments on pull request {pull}", "GET", url)
            for each in self._field(_parsed(answer), list):
                if self._field(each, dict).get(self.AUTHOR):  # A deleted account leaves none.
                    author = self._field(each, int, self.AUTHOR, "id")
                    yield Comment(self._field(each, int, "id"), author, str(each.get("body") or ""))
            if 'rel="next"' not in answer.headers.get("Link", ""):
                return
        raise Refused(f"Pull request {pull} has more than {_PER_PAGE * _MOST_PAGES:,} comments.")

    def add_comment(self, pull: int, text: str) -> None:
        self._ask(f"comment on pull request {pull}", "POST", self._comments_url(pull), {"body": text})

    def edit_comment(self, pull: int, id: int, text: str) -> None:
        self._ask("edit the comment", self.EDIT, self._comment_url(pull, id), {"body": text})

    def delete_comment(self, pull: int, id: int) -> None:
        self._ask("delete a second copy of the comment", "DELETE", self._comment_url(pull, id))

    def _comments_url(self, pull: int) -> str:
        return f"{self.url}/issues/{pull}/comments"

    def _comment_url(self, pull: int, id: int) -> str:
        return f"{self.url}/issues/comments/{id}"

    def _status(self, context: str, verdict: Verdict) -> dict[str, str]:
        # GitHub also refuses characters that take four bytes.
        text = "".join(c if c.isprintable() and ord(c) <= 0xFFFF else "?" for c in verdict.description)
        if len(text) > _LONGEST_DESCRIPTION:
            text = text[: _LONGEST_DESCRIPTION - 1] + "…"
        state = self.STATES.get(verdict.result, verdict.result)
        return {"context": context, "state": state, "description": text}

    def _read(self, purpose: str, url: str, query: Any = None) -> Any:
        return _parsed(self._ask(purpose, "POST" if query else "GET", url, query))

    def _ask(self, purpose: str, method: str, url: str, body: Any = None, harmless: bytes = b"") -> Answer:
        """`purpose` finishes "Can't ...", and an answer with `harmless` in it is no failure."""
        answer = send(method, url, body, self._secrets, self.token)
        if answer.code < 300 or (harmless and harmless in answer.body):
            return answer
        message = f"Can't {purpose}: {answer.host} answered with HTTP {answer.code}."
        raise (Trouble if answer.may_pass else Refused)(message, self._advice(answer))

    def _advice(self, answer: Answer) -> str:
        if answer.is_rate_limit:
            seconds = answer.headers.get("Retry-After", "")
            when = f"in {seconds} s" if seconds.isdigit() else "later"
            return f"The token has reached its rate limit. Try again {when}."
        if answer.may_pass:
            return "That may pass."
        if answer.code < 400:
            return "No redirect is followed. Give the present address in --repo or --api-url."
        return {
            401: "The token is wrong, or has expired.",
            403: f"The token needs {self.PERMISSIONS}. A job for a fork's pull request gets no such token.",
            404: f"Either {self.project} has no such thing, the token may not see it, or --api-url is wrong.",
        }.get(answer.code, "Check the address and the token.")

    def _field(self, found: Any, kind: type[T], *keys: str) -> T:
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        if not isinstance(found, kind):
            message = f"The answer is not one that {type(self).__name__}'s API gives."
            raise Refused(message, "Check --service and --api-url.")
        return found


def _parsed(answer: Answer) -> Any:
    try:
        return json.loads(answer.body)
    except (ValueError, RecursionError):
        return None
