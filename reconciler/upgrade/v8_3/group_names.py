"""Users are chosen by a group's POSIX name, and no longer by the name that the directory displays."""

import re
from collections.abc import Iterator

from reconciler.findings import Finding, first_few, info, warning
from reconciler.upgrade import directory_groups as groups
from reconciler.upgrade.crossing import Crossing

ID = "user-groups"
_LIKE_A_POSIX_NAME = re.compile("[a-z_][a-z0-9_.-]*")
_LEAD = "From 8.3 a group is found by its POSIX name, and not its display name."


def rule(crossing: Crossing) -> Iterator[Finding]:
    named = groups.listed(crossing) or groups.in_parameters(crossing)
    if not (named and groups.uses_scim(crossing)):
        return
    fix = f"Write each group's sunkPosixGroupName from your directory. {groups.DRY_RUN}"
    odd = [each for each in named if not _LIKE_A_POSIX_NAME.fullmatch(each.text)]
    for group in odd:
        message = (
            f"{_LEAD} {group.text[:60]!r} does not look like one. If it is not, the group's members "
            f"{groups.harm(crossing)}."
        )
        yield warning(ID, crossing.at(group), message, fix)
    if plain := [each for each in named if each not in odd]:
        names = first_few([each.text[:60] for each in plain], 5)
        message = f"{_LEAD} If the two differ for {names}, the members {groups.harm(crossing)}."
        yield info(ID, crossing.at(*plain), message, fix)
