"""What cluster.yaml would say of files that have none."""

import re
from collections.abc import Sequence

from reconciler.findings import Origin, Refusal, error
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.sections import DamagedMarkers, Sections, is_user_marker, split
from reconciler.spec import sunk_versions
from reconciler.spec.foreign import are_foreign, first_of_slinkys, fit_slinky_better, too_old
from reconciler.spec.layers import glance
from reconciler.spec.legacy import is_plainly_7
from reconciler.spec.slinky.keys import RELEASES
from reconciler.spec.slinky.reading import likely_release, slurm_in
from reconciler.spec.value import Value
from reconciler.spec.wrappers import WHAT_IS_READ, Contents

# As in Slinky's own instructions.
_USUAL_NAME = Value.of("slurm")


def implied_settings(files: Sequence[Contents], at: Origin, *, for_slinky: bool = False) -> dict[str, Value]:
    """`for_slinky` is the user's word, which decides where the files could be either chart's."""
    if len(files) == 1 and files[0].is_controller:
        return of_controller(files[0].manifest, at)
    values = glance(files)
    if are_foreign(values):
        message = "This file is for another chart or tool: its keys are neither SUNK's nor Slinky's."
        raise Refusal(error("not-a-spec", at, message, WHAT_IS_READ))
    wrapper = next((each for each in reversed(files) if each.manifest.entries), Contents())
    settings = {"namespace": wrapper.namespace} if wrapper.namespace.text else {}
    # The version of a chart of the user's own says nothing.
    number = (
        re.search(r"(\d{1,4})\.(\d{1,4}|[x*])", wrapper.version.text) if wrapper.chart == "slurm" else None
    )
    major, minor = (int(number[1]), number[2]) if number else (None, "")
    if major == 0 and not first_of_slinkys(values) and not values.get("slurmConfig").entries:
        raise Refusal(
            too_old(f"This is Slinky's chart {wrapper.version.text[:40]}", wrapper.version.origin or at)
        )
    fits = fit_slinky_better(values, in_a_tie=for_slinky and not major)
    if fits or (major == 1 and not values.get("slurmConfig").entries):
        is_known = f"{major}.{minor}" in RELEASES
        override = values.get("namespaceOverride")
        return {
            "target": Value.of("slinky"),
            "slinky": Value.of(f"{major}.{minor}" if is_known else likely_release(values)),
            "release": wrapper.release if wrapper.release.text else _USUAL_NAME,
            "namespace": override if override.text else settings.get("namespace", _USUAL_NAME),
        }
    sunk = sunk_versions.of_chart(major, int(minor)) if major and minor.isdigit() else None
    if is_plainly_7(values) and not (sunk and sunk_versions.VERSIONS[sunk].old_layout):
        sunk = sunk_versions.OF_OLD_LAYOUT
    return settings | ({"sunk": Value.of(sunk)} if sunk else {})


def of_controller(controller: Value, at: Origin) -> dict[str, Value]:
    spec = controller.get("spec")
    has_block = bool(_sections(controller, at).kept)
    release = (
        "1.2" if "inplaceReconfigure" in spec.entries else "1.0" if spec.get("jwtHs256KeyRef").data else ""
    )
    settings = {
        "target": Value.of("managed"),
        "namespace": controller.at("metadata.namespace"),
        "controller": controller.at("metadata.name"),
        "provider": Value.of("" if has_block else "slinky"),
        "slinky": Value.of(release),
        "slurm": Value.of(slurm_in(spec.at("slurmctld.image"))),
    }
    return {key: value for key, value in settings.items() if value.text}


def user_lines(controller: Value) -> SlurmFile:
    """Those of its extraConf that are not a provider's."""
    assert controller.origin
    text, user = controller.at("spec.extraConf"), _sections(controller, controller.origin).user
    lines = text.lines()[: user.count("\n") + (not user.endswith("\n"))] if user else []
    return SlurmFile.from_lines(line for line in lines if not is_user_marker(line[0]))


def _sections(controller: Value, at: Origin) -> Sections:
    text = controller.at("spec.extraConf")
    if isinstance(text.data, dict | list):
        fix = "Write `extraConf: |`, and slurm.conf's lines below it."
        raise Refusal(error("wrong-type", text.origin or at, "spec.extraConf must be text.", fix))
    try:
        return split(text.text)
    except DamagedMarkers as damage:
        fix = "Repair the markers by hand, or ask the provider to."
        raise Refusal(error("markers-damaged", text.origin or at, f"Its extraConf {damage}.", fix)) from None
