"""Every field of a securityContext now applies, where five did."""

import json
from collections.abc import Iterator

from reconciler.findings import error, warning
from reconciler.render.pods import ignored_security_fields
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, ValueEdit

ID = "security-context"
_AT_STAKE = {
    "controller": "slurmctld from starting, no job is scheduled",
    "compute": "slurmd from working, jobs fail on every worker",
    "munge": "munge from starting, every Slurm command fails",
}
_PYXIS_PROFILE = "localhost/enroot"


def rule(crossing: Crossing) -> Iterator[Result]:
    for (owner, field), value in ignored_security_fields(crossing.before).items():
        name = f"{owner}.securityContext.{field}"
        if name == "compute.securityContext.appArmorProfile" and crossing.is_on("compute.pyxis"):
            yield from _match_with_pyxis(crossing, value)
            continue
        message = f"{name} was ignored, and will apply. If it keeps {_AT_STAKE[owner]}."
        yield Advice(
            warning(ID, crossing.at(value), message, "Remove it, unless you know that the pods run with it."),
            ValueEdit((owner, "securityContext", field), None),
        )
        yield Difference("Capabilities", name, "ignored", json.dumps(value.plain()))


def _match_with_pyxis(crossing: Crossing, profile: Value) -> Iterator[Result]:
    pyxis = crossing.given("compute.pyxis.appArmorProfile")
    ours, theirs = _profile_name(profile), pyxis.text or _PYXIS_PROFILE
    if ours != theirs:
        where = f"({pyxis.origin})" if pyxis.text else "by default"
        message = (
            f"compute.securityContext.appArmorProfile is {ours[:80]}, and with Pyxis enabled it must match "
            f"compute.pyxis.appArmorProfile, which is {theirs[:80]} {where}. SUNK will not accept these "
            "settings for the workers."
        )
        yield error(ID, crossing.at(profile), message, "Make the two the same, or disable Pyxis.")


def _profile_name(profile: Value) -> str:
    """Kubernetes' structured form, spelled as its older annotation and Pyxis' key spell it."""
    kind = profile.get("type").text
    if kind == "Localhost":
        return f"localhost/{profile.get('localhostProfile').text}"
    return {"RuntimeDefault": "runtime/default", "Unconfined": "unconfined"}.get(kind, kind or profile.text)
