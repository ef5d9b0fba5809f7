"""Throwaway authentication for the scratch daemons, from whatever the image can do without root."""

import base64
import hmac
import json
import secrets
import time

from reconciler.findings import Trouble
from reconciler.preflight.image import Image
from reconciler.preflight.scratch import Scratch

_TOKEN_SECONDS = 3600


def use_throwaway_auth(scratch: Scratch, image: Image, key: str = "") -> str:
    """Edit the config, and return the shell commands that must run before the daemon.

    Daemons that are to talk to each other are given the same `key`.
    """
    scratch.drop("AuthAltTypes", "CryptoType")
    if image.has("auth/none") and image.has("cred/none"):
        _use(scratch, "none")
        return ""
    # Slurm's RPM packages leave those two out.
    key = key or secrets.token_hex(32)
    scratch.extra_files["key"] = key
    if image.has("auth/munge") and image.has_munged:
        _use(scratch, "munge")
        scratch.override("AuthInfo", f"socket={scratch.dir}/munge")
        paths = " ".join(f"--{kind}-file={scratch.dir}/munge.{kind}" for kind in ("pid", "seed"))
        return (
            f"munged -F -f --key-file={scratch.dir}/key --socket={scratch.dir}/munge {paths} 2>/dev/null &\n"
            f"until [ -s {scratch.dir}/munge.pid ]; do sleep 0.01; done"
        )
    if image.has("auth/slurm"):
        # The socket that serves auth/slurm's clients has a fixed path in /run, so scontrol gets a token.
        _use(scratch, "slurm")
        scratch.override("AuthInfo", "disable_sack")
        scratch.extra_files["etc/slurm.key"] = key
        if image.has("auth/jwt"):
            scratch.override("AuthAltTypes", "auth/jwt")
            scratch.override("AuthAltParameters", f"jwt_key={scratch.dir}/key")
        return f"token={_token(key, image.user)}"
    raise Trouble(
        "The preflight found no way to authenticate in the image.",
        "Use an image with munge, or with Slurm's auth/slurm and auth/jwt plugins.",
    )


def _use(scratch: Scratch, kind: str) -> None:
    scratch.override("AuthType", f"auth/{kind}")
    scratch.override("CredType", f"cred/{kind}")


def _token(key: str, user: str) -> str:
    def encode(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    claims = {"sun": user, "exp": int(time.time()) + _TOKEN_SECONDS}
    signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
    return f"{signed}.{encode(hmac.digest(key.encode(), signed.encode(), 'sha256'))}"
