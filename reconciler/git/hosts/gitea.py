"""Gitea, whose API follows GitHub's."""

from reconciler.git.hosts.host import Host


class Gitea(Host):
    TOKEN_VARIABLE = "GITEA_TOKEN"
    PERMISSIONS = "write access and `write:repository`, and for comments `write:issue` and `read:user`"

    def _locate(self, origin: str, project: str, api_url: str) -> tuple[str, str]:
        # A repository is always OWNER/NAME, so what comes before that is where Gitea is served.
        parts = project.split("/")
        return api_url or "/".join([origin, *parts[:-2], "api/v1"]), "/".join(parts[-2:])
