"""One HTTP request that carries a secret, in a header or in its path.

It follows no redirect, and its errors name the host alone and quote nothing of the answer.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reconciler.findings import Trouble
from reconciler.git.secrets import Secrets

TIMEOUT = 10
# Gitea gives all of a pull request's comments in one answer.
_MOST_BYTES = 64 << 20


class Refused(Trouble):
    """The same request would be refused again."""


@dataclass(frozen=True)
class Answer:
    host: str
    code: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_rate_limit(self) -> bool:
        # GitHub may say so with the code that also stands for a missing permission.
        is_used_up = self.headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in self.headers
        return self.code == 429 or (self.code == 403 and (is_used_up or b"rate limit" in self.body))

    @property
    def may_pass(self) -> bool:
        return self.code >= 500 or self.code in (408, 409) or self.is_rate_limit


def send(method: str, url: str, body: Any, secrets: Secrets, token: str = "") -> Answer:
    import requests

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    try:
        host = urlsplit(url).hostname or "the address"
        with (
            _authorities(secrets) as verify,
            requests.request(
                method,
                url,
                json=body,
                headers={"Accept": "application/json"},
                # As a plain header, it would give way to a login in ~/.netrc.
                auth=authorize if token else None,
                timeout=TIMEOUT,
                allow_redirects=False,
                stream=True,
                verify=verify,
            ) as response,
        ):
            content = _at_most(response.iter_content(1 << 16), host)
            return Answer(host, response.status_code, response.headers, content)
    except ValueError:
        raise Refused("An address or a token is malformed.", "Give an http or https URL.") from None
    except requests.Timeout:
        raise Trouble(f"{host} did not answer within {TIMEOUT} s.") from None
    except requests.exceptions.SSLError:
        fix = "For a private authority, put ca.crt in the --secrets folder."
        raise Trouble(f"Can't make a trusted connection to {host}.", fix) from None
    except OSError as error:  # Which the errors of requests are too.
        raise Trouble(f"Can't reach {host} ({type(error).__name__}).") from None


def _at_most(pieces: Iterator[bytes], host: str) -> bytes:
    content = bytearray()
    for piece in pieces:
        content += piece
        if len(content) > _MOST_BYTES:
            raise Refused(f"{host} answered with more than {_MOST_BYTES >> 20} MiB.")
    return bytes(content)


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
