"""Where `State` and `Status` were first released. Conformance checks of users' own import them from here."""

from reconciler.state.status import State, Status

__all__ = ["State", "Status"]
