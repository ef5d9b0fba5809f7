"""A Controller, live or in a file, as a spec for the managed target."""

from typing import Any

from reconciler.findings import Origin
from reconciler.importing.result import Imported
from reconciler.slurm.keys import DEFAULT_RELEASE
from reconciler.slurm.sections import bare
from reconciler.spec.implied import of_controller, user_lines
from reconciler.spec.merge import replaced
from reconciler.spec.value import Value


def from_controller(controller: dict[str, Any], context: str | None, slurm: str | None) -> Imported:
    at = Origin(f"Controller/{controller['metadata']['name']}")
    text = controller["spec"].get("extraConf", "")
    # Its lines count from the start of the text.
    whole = replaced(Value.of(controller, at), ["spec", "extraConf"], Value(text, text, at, 1))
    return from_manifest(whole, {"context": context, "slurm": slurm})


def from_manifest(controller: Value, chosen: dict[str, str | None]) -> Imported:
    assert controller.origin
    at = controller.origin
    settings = {key: value.text for key, value in of_controller(controller, at).items()}
    settings |= {key: value for key, value in chosen.items() if value}
    imported = Imported({"cluster.yaml": settings})
    imported.files["extra.conf"] = bare(imported.without_passwords(user_lines(controller), at))
    if "slurm" not in settings:
        message = (
            f"The tag of the Controller's image names no Slurm release, so checks assume {DEFAULT_RELEASE}."
        )
        imported.changed(at, message, "Set `slurm` in cluster.yaml to the release that `sinfo -V` prints.")
    return imported
