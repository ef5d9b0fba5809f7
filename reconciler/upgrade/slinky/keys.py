"""1.1 names the Secrets of Slurm's two keys by other values, and the JWT key's file by another name."""

from collections.abc import Iterator

from reconciler.findings import Finding, error, warning
from reconciler.render.rendered import Object
from reconciler.targets.slinky.objects import controller_in
from reconciler.targets.slinky.releases import jwt_field
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result
from reconciler.upgrade.slinky.reading import nearest, setting

_POLICY = "helm.sh/resource-policy"
_OLD_FILE = "/etc/slurm/jwt_hs256.key"


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("1.1"):
        return
    yield from _named_by_path(crossing)
    if crossing.after.release:
        before, after = (controller_in(side.rendered)["spec"] for side in (crossing.was, crossing.will))
        old_jwt, new_jwt = jwt_field(crossing.before.slinky), jwt_field(crossing.after.slinky)
        yield from _key(crossing, "slurmKey", "slurmKeyRef", before["slurmKeyRef"], after["slurmKeyRef"])
        yield from _key(crossing, "jwtKey", old_jwt, before[old_jwt], after[new_jwt])


def _key(crossing: Crossing, section: str, old_key: str, old: Object, new: Object) -> Iterator[Result]:
    what = "JWT key" if section == "jwtKey" else "Slurm key"
    own, given = crossing.given(old_key), crossing.given(section)
    at = nearest(crossing, old_key if own.entries and not given.entries else section)
    old = {"name": old.get("name", ""), "key": old.get("key", "")}
    is_guessed = not own.entries and _is_name_guessed(crossing)
    # Whatever the release is called, the chart's Secrets end alike.
    if is_guessed and new["name"].endswith(f"-auth-{old['name'].rpartition('-auth-')[2]}"):
        old["name"] = new["name"]
        if given.at("secretRef.name").text:
            message = f"These files don't name the Helm release, so {new['name']} can't be checked."
            message += " If it is not today's Secret, Slinky refuses the upgrade."
            fix = f"See that `kubectl get controllers.slinky.slurm.net -o yaml` has it under {old_key}."
            yield warning(
                "key-secret-unproved", nearest(crossing, section, "secretRef", "name"), message, fix
            )
    shown = [f"{each['name']}/{each['key']}" for each in (old, new)]
    yield Difference("Secrets", what, *shown)
    is_made = crossing.after.values.get(section, "create").data
    is_made = is_made and not crossing.given("accounting.external").data
    if old != new:
        harm = "every token dies" if section == "jwtKey" else "running jobs lose their controller"
        message = (
            f"The {what} moves from the Secret {shown[0]} to {shown[1]}. "
            f"Slinky's webhook refuses that, and without the webhook {harm}."
        )
        fix = f"Set {section}: {{create: false, secretRef: {{name: {old['name']}, key: {old['key']}}}}}"
        fix += ", if the release is called slurm." if is_guessed else "."
        finding = error("key-secret-changed", at, message, fix)
        yield Advice(finding, setting((section, "create"), False))
        yield from (Advice(finding, setting((section, "secretRef", key), old[key])) for key in old)
    elif is_made and given.at("secretRef.name").text:
        message = f"The chart would write the Secret {new['name']} itself, since {section}.create is true."
        message += " A new key there would shut out whatever uses today's."
        finding = warning("key-secret-changed", at, message, f"Set {section}.create: false.")
        yield Advice(finding, setting((section, "create"), False))
    elif is_made and given.get("annotations", _POLICY).is_null:
        message = f"The Secret of the {what} is no longer kept when the release is uninstalled."
        message += " A new install would get a new key, which running jobs and old tokens don't have."
        finding = warning("key-not-kept", at, message, f"Add {_POLICY}: keep to {section}.annotations.")
        yield Advice(finding, setting((section, "annotations", _POLICY), "keep"))


def _is_name_guessed(crossing: Crossing) -> bool:
    settings = crossing.after.settings
    is_implied = settings.get("release").text and not settings.get("release").origin
    return bool(is_implied and not crossing.given("fullnameOverride").text)


def _named_by_path(crossing: Crossing) -> Iterator[Finding]:
    """From 1.2 the operator's own path wins in slurm.conf."""
    line = crossing.will.conf.get("AuthAltParameters")
    lines = [(line.value, line.origin)] if line and crossing.after.slinky == "1.1" else []
    lines += crossing.given("accounting.extraConf").lines()
    for value in crossing.given("accounting.extraConfMap").entries.values():
        lines += [(each.text, value.origin) for each in (value, *value.elements)]
    for text, at in lines:
        if at and _OLD_FILE in text.partition("#")[0]:
            message = f"From Slinky 1.1 there is no {_OLD_FILE}, and the daemon can't start without its key."
            yield error(
                "jwt-key-renamed", at, message, "Write /etc/slurm/jwt.key, as the operator is upgraded."
            )
