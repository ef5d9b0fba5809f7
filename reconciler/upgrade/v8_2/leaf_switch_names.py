"""Generated leaf switches gain the superpod in their names, and slurmctld restarts once."""

import re
from collections.abc import Iterator

from reconciler.findings import Origin, info, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step
from reconciler.upgrade.v8_2.topology_sources import is_generated

ID = "leaf-switch-names"
OLD, NEW = "LG-<fabric>-<leaf>", "LG-<fabric>-<superpod>-<leaf>"
MAX_LINES = 200

# A name, or a pattern for one. The rest is taken up to the end of the word or the string.
_NAME = re.compile(r"""(?:(?<![\w-])|(?<=\\b))LG\\{0,2}-(?!<)([^\s"'`,|;]{0,200})""")
_CHARACTER_CLASS = re.compile(r"\[[^\]]*\]")
_COMMENT = re.compile(r"\s*(#|//)")
_NOT_A_SCRIPT = re.compile(r"\.(md|rst|txt|log)$|(^|/)(tests/|topology\.(conf|yaml)$)")


def rule(crossing: Crossing) -> Iterator[Result]:
    if not is_generated(crossing):
        return
    mentions = list(_mentions(crossing))
    old = [(at, name) for at, name, parts in mentions if parts < 3]
    unclear = [at for at, _, parts in mentions if parts >= 3]
    for at, name in old[:MAX_LINES]:
        message = f"{name[:60]} is written for the old leaf switch names, {OLD}. They become {NEW}."
        message += " This line will then match no switch."
        yield warning(ID, at, message, "Make it match the superpod too.")
    message = (
        f"Leaf switches are renamed from {OLD} to {NEW}, and slurmctld restarts once. Running jobs go on."
    )
    if len(old) > MAX_LINES:
        message += f" {len(old) - MAX_LINES} more lines have old names."
    if unclear:
        message += (
            f" Names on {len(unclear)} lines, first at {unclear[0]}, have three parts or more: they are "
            "new ones, unless the fabric's own name has a hyphen."
        )
    at = crossing.at(crossing.given("compute.generateTopology"))
    yield info(ID, at, message, "Check scripts and dashboards that are kept elsewhere.")
    yield Difference("Slurm files", "leaf switch names", OLD, NEW)
    yield Difference("Pods", "slurmctld", "running", "restarts once")
    yield Step(Stage.WATCH, "slurmctld restarts once. Wait until `scontrol ping` says UP.")
    if old:
        yield Step(Stage.WATCH, "Roll out the scripts and dashboards that match the new leaf switch names.")


def _mentions(crossing: Crossing) -> Iterator[tuple[Origin, str, int]]:
    """For each line that has any, the name with the fewest parts, and how many it has."""
    for path, text in crossing.repository.texts.items():
        if "LG" not in text or _NOT_A_SCRIPT.search(path):
            continue
        for number, line in enumerate(text.split("\n"), 1):
            names = [(_CHARACTER_CLASS.sub("x", m[1]).count("-") + 1, m[0]) for m in _NAME.finditer(line)]
            if names and not _COMMENT.match(line):
                parts, name = min(names)
                yield Origin(path, number), name.rstrip("\\"), parts
