"""The default images of 1.2 have a later Slurm, from which there is no way back."""

from collections.abc import Iterator

from reconciler.findings import error, first_few, warning
from reconciler.slurm.versions import releases_ahead
from reconciler.spec.slinky.defaults import TAGS
from reconciler.spec.slinky.reading import slurm_in
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.rendering import Rendering
from reconciler.upgrade.results import Advice, Result
from reconciler.upgrade.slinky.reading import enabled, has_own_controller, nearest, setting


def rule(crossing: Crossing) -> Iterator[Result]:
    old, new = TAGS[crossing.before.slinky], TAGS[crossing.after.slinky]
    unpinned = [path for path in _containers(crossing) if _follows_the_chart(crossing, path)]
    if old == new or not unpinned:
        return
    names = first_few([".".join(path) for path in unpinned], 6)
    message = (
        f"With no image tag, {names} go from {old} to {new}. "
        f"That upgrades Slurm, which can't be undone, and its daemons restart in no order."
    )
    fix = f"Pin image.tag: {old} on each. Then upgrade Slurm by itself: rehearse --to slurm-{new[:5]}."
    if fault := _out_of_order(crossing.will):
        message += f" {fault}"
    report = error if fault else warning
    finding = report("slurm-upgraded-too", nearest(crossing, *unpinned[0], "image"), message, fix)
    yield from (Advice(finding, setting((*path, "image", "tag"), old)) for path in unpinned)


def _containers(crossing: Crossing) -> Iterator[tuple[str, ...]]:
    values = crossing.before.values
    if not crossing.before.release:
        return
    if has_own_controller(crossing):
        yield from (("controller", name) for name in ("slurmctld", "reconfigure"))
    if values.at("accounting.enabled").data and not values.at("accounting.external").data:
        yield "accounting", "slurmdbd"
    yield "restapi", "slurmrestd"
    for section, name in (("nodesets", "slurmd"), ("loginsets", "login")):
        yield from ((section, key, name) for key in enabled(crossing.before, section))


def _follows_the_chart(crossing: Crossing, path: tuple[str, ...]) -> bool:
    before, values = crossing.before.values.get(*path, "image", "tag"), crossing.after.values
    # A set that is deleted would come back from the defaults.
    is_there = len(path) == 2 or values.get(*path[:2]).entries
    after = values.get(*(path if is_there else (f"{path[0][:-1]}Defaults", path[-1])), "image", "tag")
    return bool(before.text) and not before.origin and after.text != before.text


def _out_of_order(side: Rendering) -> str:
    rendered = side.rendered
    slurmctld = ("slurmctld", rendered.controller_image)
    pairs = [(("slurmdbd", rendered.accounting_image), slurmctld)]
    pairs += [(slurmctld, (f"node set {each.name}", each.image)) for each in rendered.workers]
    for (server, old), (client, new) in pairs:
        versions = [slurm_in(Value.of(image)) or "" for image in (new, old)]
        if (releases_ahead(*versions) or 0) > 0:
            return f"And {server} on {versions[1]} can't serve {client} on {versions[0]}."
    return ""
