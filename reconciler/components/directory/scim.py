"""Reading a SCIM server's users and groups whole, or not at all."""

import json
import tempfile
import time
from typing import Any
from urllib.parse import parse_qsl

import requests

from reconciler.components.directory.answer import (
    FETCH_SECONDS,
    MOST_ENTRIES,
    REQUEST_SECONDS,
    Answer,
    Person,
    Team,
    Unread,
)
from reconciler.components.directory.settings import Settings

_PAGE, _MOST_BYTES = 1000, 64 << 20


def read(settings: Settings, token: str, authority: str) -> Answer:
    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    deadline, paths = time.monotonic() + FETCH_SECONDS, settings.paths
    with requests.Session() as session, tempfile.NamedTemporaryFile("w") as trusted:
        print(authority, file=trusted, flush=True)
        session.auth, session.verify = sign, trusted.name if authority else True

        def every(kind: str, **more: str) -> list[Any]:
            endpoint, query = settings.endpoints[kind]
            return _resources(session, f"{settings.url}/{endpoint}", dict(parse_qsl(query)) | more, deadline)

        # CoreWeave's server picks by `groups`. Others pass it over, and vetting.py picks.
        users, groups = every("users", groups=",".join(settings.groups)), every("groups")
    users = [each for each in users if _one(each, "active").lower() != "false"]
    names = {_one(each, "id"): _one(each, paths["name"]) for each in users}
    people = [
        Person(
            _one(each, paths["name"]),
            _one(each, paths["uid"]),
            _one(each, paths["gid"]),
            _one(each, paths["home"]),
            _one(each, paths["shell"]),
            tuple(_at(each, paths["keys"])),
        )
        for each in users
    ]
    teams = [
        Team(
            _one(each, paths["group"]) or _one(each, "displayName"),
            _one(each, paths["group_gid"]),
            frozenset(_at(each, paths["members"]) or filter(None, map(names.get, _at(each, "members")))),
            _one(each, "displayName"),
        )
        for each in groups
    ]
    return Answer(people, teams)


def _resources(session: requests.Session, url: str, query: dict[str, str], deadline: float) -> list[Any]:
    """Pages go by position, so an entry can slip between two. The total then does not add up."""
    found: list[Any] = []
    totals: set[int] = set()
    while True:
        page = _page(
            session, url, {"count": str(_PAGE), **query, "startIndex": str(len(found) + 1)}, deadline
        )
        total, some = page.get("totalResults"), page.get("Resources") or []
        if not isinstance(total, int) or not isinstance(some, list):
            raise Unread("does not answer with a SCIM list")
        if total > MOST_ENTRIES:
            raise Unread(f"has over {MOST_ENTRIES} entries that match")
        found += some
        totals.add(total)
        if not some or len(found) >= total:
            break
    # Those that a server makes up, such as a group for each user, may have no id.
    distinct = {_one(each, "id") or json.dumps(each) for each in found}
    if len(totals) > 1 or len(distinct) < total:
        raise Unread(f"gives {len(distinct)} of its {max(totals)} entries")
    return found


def _page(session: requests.Session, url: str, query: dict[str, str], deadline: float) -> dict[str, Any]:
    body = bytearray()
    try:
        # A redirect is not followed, so that the token goes nowhere else.
        with session.get(
            url,
            params=query,
            timeout=REQUEST_SECONDS,
            allow_redirects=False,
            stream=True,
            verify=session.verify,
        ) as answer:
            if answer.status_code != 200:
                raise Unread(f"answers with HTTP {answer.status_code}")
            for piece in answer.iter_content(1 << 16):
                body += piece
                if len(body) > _MOST_BYTES or time.monotonic() > deadline:
                    raise Unread(
                        f"sends a page of over {_MOST_BYTES >> 20} MiB, or takes over {FETCH_SECONDS} s"
                    )
        page = json.loads(body)
    except requests.exceptions.SSLError:
        raise Unread("has a certificate that is not trusted") from None
    except requests.RequestException:
        raise Unread("does not answer") from None
    except (ValueError, RecursionError):
        page = None
    return page if isinstance(page, dict) else {}


def _at(resource: Any, path: str) -> list[str]:
    """The values at a path with / between its levels. Of a complex attribute, that is its `value`."""
    found = [resource]
    for key in path.split("/"):
        found = [value for each in found for value in _below(each, key)]
    found = [
        value for each in found for value in (_below(each, "value") if isinstance(each, dict) else [each])
    ]
    return [str(each) for each in found if isinstance(each, str | int)]


def _below(resource: Any, key: str) -> list[Any]:
    """SCIM's names are the same in any case."""
    items = resource.items() if isinstance(resource, dict) else ()
    value: Any = next((value for name, value in items if name.lower() == key.lower()), [])
    return value if isinstance(value, list) else [value]


def _one(resource: Any, path: str) -> str:
    return next(iter(_at(resource, path)), "")
