"""A live Controller as a spec for the managed target."""

import re
from typing import Any

from reconciler.findings import Origin, Refusal, error
from reconciler.importing.result import Imported
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import RELEASES
from reconciler.targets.managed.section import DamagedMarkers, bare, split


def from_controller(controller: dict[str, Any], context: str | None, slurm: str | None) -> Imported:
    metadata, spec = controller["metadata"], controller["spec"]
    at = Origin(f"Controller/{metadata['name']}")
    try:
        user = split(spec.get("extraConf", "")).user
    except DamagedMarkers as damage:
        fix = "Repair the markers by hand, or ask the provider to."
        raise Refusal(error("markers-damaged", at, f"Its extraConf {damage}.", fix)) from None
    tag = spec.get("slurmctld", {}).get("image", "").partition("@")[0].rpartition(":")[2]
    settings = {
        "target": "managed",
        "context": context,
        "namespace": metadata["namespace"],
        "controller": metadata["name"],
        "slurm": slurm or next((each for each in re.findall(r"\d\d\.\d\d", tag) if each in RELEASES), None),
    }
    imported = Imported({"cluster.yaml": {key: value for key, value in settings.items() if value}})
    imported.files["extra.conf"] = bare(imported.without_passwords(SlurmFile.from_user(at.file, user), at))
    if settings["slurm"] is None:
        imported.changed(at, "Its image's tag names no known Slurm release.", "Set `slurm` in cluster.yaml.")
    return imported
