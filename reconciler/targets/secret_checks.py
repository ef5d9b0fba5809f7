"""Whether the Secrets of secrets/ fit the objects that a target has rendered."""

from collections.abc import Iterator
from typing import Any

from reconciler.findings import Finding, error, first_few
from reconciler.render.rendered import Object, Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.slinky.objects import SECRETS
from reconciler.workloads import layout

# Each is a map with a `name` and a `key`: in a container's variable, and in Slinky's resources.
_KEY_REFS = {"secretKeyRef", "slurmKeyRef", "jwtKeyRef", "jwtHs256KeyRef", "passwordKeyRef", "sssdConfRef"}


def secret_errors(spec: ClusterSpec, rendered: Rendered) -> Iterator[Finding]:
    if not spec.secrets:
        return
    secrets = {each.name: each for each in spec.secrets}
    objects = [each for each in rendered.objects if each["metadata"].get("namespace") == spec.namespace]
    taken = _made_by_slurmcd(spec, rendered, objects)
    for name, secret in secrets.items():
        if name in taken or name.startswith("slurmcd-release-"):
            message = f"slurmcd makes a Secret named {name} itself."
            fix = "Give this one another name with `sops edit`, and refer to that in the values."
            yield error("secret-name-taken", secret.origin, message, fix)
            return
    for found in objects:
        for name, key in _keys_needed(found):
            if name in secrets and key not in secrets[name].keys:
                has = first_few(sorted(secrets[name].keys), 8) or "none"
                user = f"{found['kind']}/{found['metadata']['name']}"
                message = f"{user} needs the key {key} of {name}, which has {has}."
                fix = "Add or rename the key with `sops edit`."
                yield error("missing-secret-key", secrets[name].origin, message, fix)


def _made_by_slurmcd(spec: ClusterSpec, rendered: Rendered, objects: list[Object]) -> set[str]:
    names = {each["metadata"]["name"] for each in objects if each["kind"] == "Secret"}
    if spec.target == "native":
        return names | layout_secrets(spec.name)
    if spec.target == "slinky":
        made_once = rendered.details.get(SECRETS, {layout.keys_name(spec.name): {}})
        # An sssd.conf is made only for want of the user's own.
        return names | {name for name, keys in made_once.items() if "sssd" not in keys.values()}
    return names


def layout_secrets(cluster: str) -> set[str]:
    """Those that slurmcd may make for pods of its own."""
    return {layout.keys_name(cluster), layout.database_name(cluster), layout.host_key_name(cluster)}


def _keys_needed(part: Any, field: str = "") -> Iterator[tuple[str, str]]:
    """A Secret's name and one of its keys, from any depth, since each kind keeps its pods elsewhere."""
    if isinstance(part, list):
        for each in part:
            yield from _keys_needed(each)
    elif isinstance(part, dict) and (field == "secret" or field in _KEY_REFS):
        name, items = part.get("secretName") or part.get("name"), part.get("items", [part])
        if isinstance(items, list) and not part.get("optional"):
            yield from (
                (str(name), str(one["key"])) for one in items if isinstance(one, dict) and "key" in one
            )
    elif isinstance(part, dict):
        for key, each in part.items():
            yield from _keys_needed(each, key)
