"""The order of the upgrade, and what must be built anew for it."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.slinky.reading import slurm_in
from reconciler.spec.value import Value
from reconciler.targets.slinky.objects import of_kind
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result, Stage, Step
from reconciler.upgrade.subject import is_bare


def rule(crossing: Crossing) -> Iterator[Result]:
    spec, new = crossing.after, crossing.after.slurm
    plugins = crossing.will.rendered.files.get("plugstack.conf")
    named = [at for text, at in (plugins.lines() if plugins else []) if text.partition("#")[0].strip()]
    pyxis = crossing.given("compute.pyxis.enabled")
    if named or pyxis.data:
        message = f"A SPANK plugin, such as Pyxis, loads only if it was compiled for Slurm {new}."
        message += " Jobs fail if a required one does not load."
        at = next(filter(None, named), None) or crossing.at(pyxis)
        yield warning("spank-plugins", at, message, "Use images that have it built for that release.")
    is_ours = not is_bare(spec) and spec.target in ("native", "slinky")
    how = f", as `slurmcd backup {spec.name} FILE` does" if is_ours and spec.target == "native" else ""
    yield Step(Stage.PREPARE, f"Back up slurmctld's state and the database{how}. There is no way back.")
    yield Step(Stage.PREPARE, f"Keep any edit that needs Slurm {new} for the commit that upgrades slurmctld.")
    if not is_bare(spec):
        yield Step(Stage.UPGRADE, f'Set `slurm: "{new}"` in cluster.yaml.')
    rendered = crossing.will.rendered
    images = [
        rendered.accounting_image,
        rendered.controller_image,
        *(each.image for each in rendered.workers),
        *(each["spec"]["slurmrestd"]["image"] for each in of_kind(rendered, "RestApi")),
        *(each["spec"]["login"]["image"] for each in of_kind(rendered, "LoginSet")),
    ]
    if pinned := [image for image in dict.fromkeys(images) if image and slurm_in(Value.of(image)) != new]:
        yield Step(Stage.UPGRADE, f"Name images with Slurm {new} in place of {', '.join(pinned)}.")
    if is_ours:
        yield Step(Stage.UPGRADE, "Push. slurmcd upgrades slurmdbd, then slurmctld, then the workers.")
    else:
        yield Step(Stage.UPGRADE, "Upgrade slurmdbd, then slurmctld, then workers and clients, each in turn.")
    yield Step(Stage.WATCH, "slurmdbd converts its database as it starts. Don't stop it meanwhile.")
