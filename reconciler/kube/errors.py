"""What an error of the API server's means. Nowhere else reads its code or its English.

The code, the reason and the causes decide wherever they can, since a message may be reworded.
"""

import re
from typing import Any

from reconciler.findings import Trouble

# Authorization and admission both answer Forbidden, with no cause to tell them apart.
_BY_AUTHORIZATION = re.compile(r'User ".*" cannot \w+ (resource|path) "|is attempting to grant RBAC')


class ApiError(Trouble):
    """The API server answered with an error. `status` is 0 when it did not answer at all."""

    def __init__(
        self, status: int, message: str, fix: str = "", details: Any = None, retry_after: int = 1
    ) -> None:
        super().__init__(message, fix)
        self.status, self.retry_after = status, retry_after
        causes = details.get("causes") if isinstance(details, dict) else None
        self._causes = {each.get("reason") for each in causes or ()}

    @property
    def is_unanswered(self) -> bool:
        return self.status == 0

    @property
    def is_busy(self) -> bool:
        return self.status == 429

    @property
    def is_missing(self) -> bool:
        """The object, its namespace or its kind."""
        return self.status == 404

    @property
    def is_conflict(self) -> bool:
        """The object exists already, or has changed since it was read."""
        return self.status == 409

    @property
    def is_expired(self) -> bool:
        """A watch has fallen too far behind to go on."""
        return self.status == 410

    @property
    def is_replaced(self) -> bool:
        """To a write that names a uid: that object is gone."""
        return self.status in (404, 409, 422)

    @property
    def is_forbidden(self) -> bool:
        return self.status == 403

    @property
    def is_refusal(self) -> bool:
        """Whether the object is at fault, rather than the server, its namespace or our permissions."""
        if self.is_forbidden:
            is_passing = "NamespaceTerminating" in self._causes or self.is_namespace_unready
            return not (is_passing or _BY_AUTHORIZATION.search(str(self)))
        # An apply that does not fit the schema is answered with a plain 500.
        return self.status in (400, 404, 413, 422) or "typed patch object" in str(self)

    @property
    def is_namespace_unready(self) -> bool:
        """A new namespace takes no pod until it has been given its ServiceAccount."""
        return self.is_forbidden and 'serviceaccount "default" not found' in str(self)

    @property
    def is_over_quota(self) -> bool:
        return self.is_forbidden and "exceeded quota" in str(self)

    @property
    def is_webhook_down(self) -> bool:
        return self.status == 500 and "failed calling webhook" in str(self)
