"""A plain `helm upgrade` across 8.0 loses data."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.legacy import first_old_key
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result, Stage, Step


def rule(crossing: Crossing) -> Iterator[Result]:
    old_key = first_old_key(crossing.before.written)
    at = crossing.at(crossing.before.settings.get("sunk"), *(old_key[1:] if old_key else ()))
    message = (
        "SUNK 8.0 is built anew. A plain `helm upgrade` from 7.x to it or past it deletes the accounting "
        "database and slurmctld's saved state, with every queued and running job."
    )
    fix = "Follow CoreWeave's migration to 8.0, and never pass --reuse-values."
    yield warning("release-between", at, message, fix)
    yield Step(Stage.PREPARE, "Back up the accounting database and the controller's state volume.")
    yield Step(
        Stage.UPGRADE,
        "Migrate to 8.0 by CoreWeave's procedure, with values in the 8.x layout and without --reuse-values.",
    )
