"""The releases whose notes could not be had in full, so that their rules are incomplete."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.sunk_versions import VERSIONS
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Gap, Result, Stage, Step

_SITE = "https://docs.coreweave.com"
# A release that is not here is taken to have no notes, so a new one starts out incomplete.
_READ_IN_FULL = ("8.2",)
_READ_IN_PART = {
    "7.3": f"{_SITE}/changelog",
    "8.0": f"{_SITE}/release-notes/sunk-8-0",
    "8.1": f"{_SITE}/release-notes/sunk-8-1",
    "8.3": f"{_SITE}/release-notes/sunk-8-3",
}


def rule(crossing: Crossing) -> Iterator[Result]:
    passed = [name for name, each in VERSIONS.items() if not each.stands_for and crossing.crosses(name)]
    gaps = [_gap(name) for name in passed if name not in _READ_IN_FULL]
    if not gaps:
        return
    yield from gaps
    names = ", ".join(each.release for each in gaps)
    message = (
        f"slurmcd's rules for SUNK {names} are incomplete, because CoreWeave's notes could not be had in "
        "full. The upgrade may change things for jobs that this report does not list."
    )
    today = crossing.before.sunk_version
    message += f" Your release is taken to be {today.stands_for}." * bool(today.stands_for)
    fix = "If you run another 7.x, give it with --from. " * bool(today.stands_for)
    fix += f"Read the notes yourself: {' '.join(dict.fromkeys(each.notes for each in gaps))}"
    yield warning("rules-incomplete", crossing.at(crossing.before.settings.get("sunk")), message, fix)
    yield Step(Stage.PREPARE, f"Read CoreWeave's release notes for {names}, and try a test cluster first.")


def _gap(release: str) -> Gap:
    if release in _READ_IN_PART:
        return Gap(release, "Only the opening of its notes could be had.", _READ_IN_PART[release])
    return Gap(release, "Its notes could not be had.", f"{_SITE}/changelog")
