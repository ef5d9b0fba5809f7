"""Whether a webhook comes from the Git host. Its body is never parsed or kept: it is only a hint to fetch."""

import base64
import hmac
import time
from collections.abc import Mapping

MAX_BODY_BYTES = 25 << 20  # The most that GitHub sends.
_OLDEST = 300  # Seconds, for a signature that carries its time.


class Signature:
    """Give `update` the body piece by piece, then ask `valid`. `headers` must ignore case."""

    def __init__(self, secret: str, headers: Mapping[str, str]) -> None:
        self._secret, self._headers = secret, headers
        self._timed = "webhook-signature" in headers and secret.startswith("whsec_")
        if self._timed:  # GitLab's signing token.
            preamble = f"{headers.get('webhook-id')}.{headers.get('webhook-timestamp')}."
            self._digest = hmac.new(_signing_key(secret), _bytes(preamble), "sha256")
        else:
            self._digest = hmac.new(_bytes(secret), digestmod="sha256")

    def update(self, piece: bytes) -> None:
        self._digest.update(piece)

    def valid(self) -> bool:
        if self._timed:
            expected = f"v1,{base64.b64encode(self._digest.digest()).decode()}"
            offered = self._headers["webhook-signature"].split()
            return self._recent() and any(_same(each, expected) for each in offered)
        proofs = {
            "X-Hub-Signature-256": f"sha256={self._digest.hexdigest()}",
            "X-Gitea-Signature": self._digest.hexdigest(),
            "X-Gitlab-Token": self._secret,
        }
        return any(_same(self._headers.get(header, ""), proof) for header, proof in proofs.items())

    def _recent(self) -> bool:
        try:
            return abs(time.time() - float(self._headers.get("webhook-timestamp", ""))) <= _OLDEST
        except ValueError:
            return False


class RateLimit:
    _PER_SECOND, _BURST = 20.0, 100.0

    def __init__(self) -> None:
        self._left, self._at = self._BURST, time.monotonic()

    def allows(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._BURST, self._left + (now - self._at) * self._PER_SECOND), now
        if self._left < 1:
            return False
        self._left -= 1
        return True


def _signing_key(secret: str) -> bytes:
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True) or _bytes(secret)
    except ValueError:
        return _bytes(secret)


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(_bytes(offered), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
