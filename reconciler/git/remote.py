"""Where a branch is, and how to log in there. Credentials reach git through its environment alone."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from reconciler.findings import Trouble
from reconciler.git.secrets import Secrets

# The login runs to the last "@", so that a password with an unescaped "/" or "@" is still kept out of sight.
_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?:(?P<login>.*)@)?(?P<rest>.*)", re.DOTALL)
_SCP_STYLE = re.compile(r"[^/]+:")
_BAD_BRANCH = re.compile(r"^$|^[-/.]|[/.]$|\.\.|//|/\.|@\{|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]")
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$SLURMCD_USERNAME" "$SLURMCD_PASSWORD"; }; f'


@dataclass(frozen=True)
class Remote:
    url: str  # Holds no secret.
    branch: str
    # The repository's folder, if it is on this machine.
    local: Path | None = None
    secrets: Secrets = field(default_factory=Secrets)
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str, branch: str, secrets: Secrets | None = None) -> "Remote":
        secrets = secrets or Secrets()
        url, branch = url.strip(), branch.removeprefix("refs/heads/")
        if _BAD_BRANCH.search(branch):
            raise Trouble(f"{branch!r} is not a valid branch name.", "Give --branch a name such as main.")
        if not url or not url.isprintable():
            raise Trouble("The repository's address is empty or has a control character.", "Check --repo.")
        parts = _URL.fullmatch(url)
        if parts is None and _SCP_STYLE.match(url) and not Path(url).exists():
            return cls(url, branch, secrets=secrets)
        if parts is None or parts["scheme"] == "file":
            path = unquote(url.removeprefix("file://").removeprefix("localhost")) if parts else url
            folder = Path(path).expanduser().resolve()
            return cls(str(folder), branch, local=folder, secrets=secrets)
        scheme, rest = parts["scheme"].lower(), parts["rest"]
        username, _, password = (parts["login"] or "").partition(":")
        if scheme in ("http", "https"):
            return cls(f"{scheme}://{rest}", branch, None, secrets, unquote(username), unquote(password))
        return cls(f"{scheme}://{username}{'@' if username else ''}{rest}", branch, secrets=secrets)

    def __str__(self) -> str:
        return f"{self.url}#{self.branch}"

    def access(self) -> tuple[list[str], dict[str, str]]:
        """git's options and variables for reaching it. Files are read each time, so that they can rotate."""
        options: list[str] = []
        env: dict[str, str] = {}
        username, password = self._login()
        if self.url.startswith(("http://", "https://")) and (username or password):
            origin = "/".join(self.url.split("/")[:3])
            if password:  # Or the user's own helpers would be asked first, and told to store ours.
                options += ["-c", "credential.helper="]
            options += ["-c", f"credential.{origin}.helper={_HELPER}"]
            env |= {"SLURMCD_USERNAME": username or "git", "SLURMCD_PASSWORD": password}
        if authority := self.secrets.file("ca.crt"):
            env["GIT_SSL_CAINFO"] = str(authority)
        ssh = []
        if identity := self.secrets.file("identity"):
            ssh += ["-i", str(identity), "-oIdentitiesOnly=yes"]
        if known_hosts := self.secrets.file("known_hosts"):
            ssh += [f'-oUserKnownHostsFile="{known_hosts}"', "-oStrictHostKeyChecking=yes"]
        if ssh:
            env["GIT_SSH_COMMAND"] = shlex.join(["ssh", "-oBatchMode=yes", *ssh])
        return options, env

    def redact(self, text: str) -> str:
        username, password = self._login()
        secret = password or username  # A token may stand alone in the user's place.
        return text.replace(secret, "***") if secret else text

    def _login(self) -> tuple[str, str]:
        return self.secrets.text("username") or self.username, self.secrets.text("password") or self.password
