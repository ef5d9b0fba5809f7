"""Which API a repository's address leads to."""

import re

from reconciler.findings import Trouble
from reconciler.git.hosts.gitea import Gitea
from reconciler.git.hosts.github import GitHub
from reconciler.git.hosts.gitlab import GitLab
from reconciler.git.hosts.host import Host
from reconciler.git.secrets import Secrets

_SERVICES: dict[str, type[Host]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://(?:[^@/]+@)?(?P<host>[^:/]+)(?P<port>:\d+)?/"
    r"|(?:[^@/]+@)?(?P<scp_host>[^:/]+):/?)"
    r"(?P<project>[^/].*?)(?:\.git)?/?"
)


def host_of(service: str, repository: str, api_url: str | None, secrets: Secrets) -> Host:
    address = _ADDRESS.fullmatch(repository)
    if address is None:
        raise Trouble(
            f"This needs a repository at {service}, and {repository} is not at one.",
            "Give --repo an address such as https://HOST/OWNER/NAME.",
        )
    host = address["host"] or address["scp_host"]
    over_http = address["scheme"] in ("http", "https")
    origin = f"{address['scheme']}://{host}{address['port'] or ''}" if over_http else f"https://{host}"
    return _SERVICES[service](origin, address["project"], api_url, secrets)
