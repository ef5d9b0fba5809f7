"""8.0 moves from Slurm 25.05 to 25.11, so Slurm's own rule for REST applies, and old images fall behind."""

import re
from collections.abc import Iterator
from dataclasses import replace

from reconciler.findings import Finding, first_few, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.products import SLURM
from reconciler.upgrade.results import Advice, Difference, Result, Stage, Step, ValueEdit
from reconciler.upgrade.slurm import rest

SLURM_OF_7, SLURM_OF_8 = "25.05", "25.11"
_GONE = "-dv0.0.40"
_TAG = re.compile(r"v?(2[0-9]\.[0-9]{2})\.[0-9]")
_IMAGES = ("controller.image", "accounting.image", "rest.image", "login.common.pod.image")


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.runs_sunk:
        return
    yield Difference("Images", "Slurm, by default", SLURM_OF_7, SLURM_OF_8)
    yield Step(Stage.PREPARE, f"Build your own images and SPANK plugins for Slurm {SLURM_OF_8}.")
    yield from _pinned_images(crossing)
    if crossing.given("rest.enabled").data is True:
        before, after = replace(crossing.before, slurm=SLURM_OF_7), replace(crossing.after, slurm=SLURM_OF_8)
        for result in rest.rule(replace(crossing, before=before, after=after, product=SLURM)):
            yield _with_fix(crossing, result)


def _with_fix(crossing: Crossing, result: Result) -> Result:
    """The 7.x chart has this argument by default, so many lists were copied with it."""
    words = crossing.given("rest.args").elements
    kept = [each for each in words if each.text != _GONE]
    if isinstance(result, Finding) and result.severity == "error" and 0 < len(kept) < len(words):
        return Advice(replace(result, fix=f"Remove {_GONE}."), ValueEdit.of("rest.args", Value(kept)))
    return result


def _pinned_images(crossing: Crossing) -> Iterator[Finding]:
    tags = {f"{path}.tag": crossing.given(f"{path}.tag") for path in _IMAGES}
    tags |= {f"node set {each.name}": each.values.at("image.tag") for each in crossing.node_sets}
    old = {
        name: tag for name, tag in tags.items() if (match := _TAG.match(tag.text)) and match[1] < SLURM_OF_8
    }
    if old:
        message = (
            f"SUNK 8 is made for Slurm {SLURM_OF_8}, and these pin an older one: {first_few([*old], 6)}. "
            "From 8.1 slurm.conf has NamespaceType by default, on which an older Slurm can't start or run "
            "jobs."
        )
        fix = "In the commit that upgrades the chart, remove the tags or name images with Slurm "
        fix += f"{SLURM_OF_8}."
        yield warning("old-slurm-image", crossing.at(*old.values()), message, fix)
