"""What run.sh leaves in Slurm: a report in the node's Comment, and the reason of its drains."""

import re
from dataclasses import dataclass

from reconciler.slurm.node import HEALTH, Node

_BEFORE_AN_ADMINS = " || "
_HEAD = re.compile(rf"{HEALTH} ([0-9a-f]{{8}})( draining)?")
_COMPLAINT = re.compile(r"(\S+) (fails|warns)(?: as in (\w+))?: (.*)")
_REASON = re.compile(rf"{HEALTH}: ([^\s:]+)")


@dataclass(frozen=True)
class Complaint:
    check: str
    fails: bool
    text: str
    # The stamp of the checks before these, if it failed with those too.
    as_in: str = ""


@dataclass(frozen=True)
class Report:
    # Of the checks that were run. Empty if the node has no report.
    stamp: str = ""
    complaints: tuple[Complaint, ...] = ()

    @property
    def is_sick(self) -> bool:
        return any(each.fails for each in self.complaints)


def report_of(node: Node) -> Report:
    head, *rest = node.fields.get("Comment", "").partition(_BEFORE_AN_ADMINS)[0].split(" | ")
    if not (found := _HEAD.fullmatch(head)):
        return Report()
    complaints = filter(None, map(_COMPLAINT.fullmatch, rest))
    return Report(
        found[1], tuple(Complaint(each[1], each[2] == "fails", each[4], each[3] or "") for each in complaints)
    )


def without_report(comment: str) -> str:
    return comment.partition(_BEFORE_AN_ADMINS)[2] if _HEAD.match(comment) else comment


def drained_by(node: Node) -> str | None:
    """The name of the check, if the node's drain is one's."""
    found = _REASON.match(node.reason)
    return found[1] if found and "DRAIN" in node.states else None
