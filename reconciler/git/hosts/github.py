"""github.com and GitHub Enterprise Server."""

from reconciler.git.hosts.host import Host


class GitHub(Host):
    TOKEN_VARIABLE = "GITHUB_TOKEN"
    PERMISSIONS = "`statuses: write`, and for comments `pull-requests: write`"

    def _locate(self, origin: str, project: str, api_url: str) -> tuple[str, str]:
        usual = "https://api.github.com" if origin.endswith("://github.com") else f"{origin}/api/v3"
        return api_url or usual, project

    def own_id(self) -> int:
        """By GraphQL, since /user refuses the token of a workflow or an app."""
        url = f"{self.api.removesuffix('/v3')}/graphql"
        found = self._read("tell whose the token is", url, {"query": "query { viewer { databaseId } }"})
        return self._field(found, int, "data", "viewer", "databaseId")
