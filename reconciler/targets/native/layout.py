"""Where these names were first released. Conformance checks of users' own import them from here."""

from reconciler.workloads.layout import *  # noqa: F403
from reconciler.workloads.layout import LOGIN_SET

DOOR = LOGIN_SET
