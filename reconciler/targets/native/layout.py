"""Where these names were first released. Conformance checks of users' own import them from here."""

from reconciler.workloads.layout import *  # noqa: F403
