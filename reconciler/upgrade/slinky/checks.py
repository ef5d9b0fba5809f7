"""What `check` says only under the new release, what Slurm refuses, and the two renderings compared."""

from collections.abc import Iterator

from reconciler.findings import Origin, Refusal, error, errors_in
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.rendered_difference import rendered_differences
from reconciler.upgrade.rendering import Rendering
from reconciler.upgrade.results import Result
from reconciler.upgrade.slinky.operator_conf import whole_renderings

# The chart itself fails on these.
_FATAL = ("image-missing", "partition-without-nodes", "unknown-node-set")
# operator_lines.py says this, with its fix.
_SAID_ELSEWHERE = "nodes-stay-down"


def rule(crossing: Crossing) -> Iterator[Result]:
    was, will = whole_renderings(crossing)
    _refuse_what_cannot_be_running(was)
    yield from rendered_differences(was, will)
    new = [each for each in will.said_only_here(was) if each.severity != "info"]
    yield from (each for each in new if each.id != _SAID_ELSEWHERE)
    # Whether or not they are new.
    yield from will.refused


def _refuse_what_cannot_be_running(today: Rendering) -> None:
    """Such values are mostly written for the new release already, and --fix would spoil them."""
    fatal = [each for each in errors_in(today.rendered.findings) if each.id in _FATAL]
    if fatal and today.spec.release:
        message = f"Slinky {today.spec.slinky}'s chart fails on these values, so they can't be today's."
        fix = "Give the values that run today, and their release with --from."
        raise Refusal(error("wrong-start", Origin(fatal[0].file, fatal[0].line), message, fix), *fatal)
