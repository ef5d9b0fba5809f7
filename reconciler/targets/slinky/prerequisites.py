"""What the resources need in the cluster and Git does not hold: the operator, Secrets and others' files."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.findings import Finding, Origin, Refusal, error, first_few, warning
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render.job_scripts import names_in
from reconciler.render.quantity import amount_of, parse_quantity
from reconciler.render.rendered import Rendered
from reconciler.render.secrets import sealed_in
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.operated.discovery import not_installed
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky.config import BORROWING, Borrowed
from reconciler.targets.slinky.objects import SECRETS
from reconciler.targets.slinky.resources import is_resource
from reconciler.targets.slinky.services import sssd_name
from reconciler.workloads.keys import ensure_keys
from reconciler.workloads.layout import keys_name

# Newest first, each with a field that it brought to the Controller.
_FIRST_WITH = {"1.2": "inplaceReconfigure", "1.1": "jwtKeyRef", "1.0": "jwtHs256KeyRef"}
# A LoginSet must have one. This knows only the image's own users.
_LOCAL_USERS = """\
[sssd]
domains = local
services = nss, pam

[domain/local]
id_provider = proxy
proxy_lib_name = files
auth_provider = none
"""


def require_release(site: Site, spec: ClusterSpec) -> None:
    """The releases write different files, so the wrong one would fail only after the write."""
    try:
        site.kube.resource(API, "Controller")
    except ApiError as answer:
        if not answer.is_missing:
            raise
        raise not_installed(spec.settings.get("target").origin or site.origin) from None
    installed, wanted = _installed_release(site), spec.slinky
    if installed not in (None, wanted):
        message = f"The spec is for Slinky {wanted}, and the cluster has the resources of {installed}."
        at = spec.settings.get("slinky").origin or site.origin
        raise Refusal(
            error("wrong-slinky-release", at, message, f'Set slinky: "{installed}" in cluster.yaml.')
        )


def _installed_release(site: Site) -> str | None:
    fields = _served_fields(site)
    return next((release for release, field in _FIRST_WITH.items() if field in fields), None)


def _served_fields(site: Site) -> Object:
    """A Controller's, from the API's own description, which anyone may read, unlike the CRD."""
    # It is published a moment after the CRD.
    with suppress(ApiError, KeyError):
        schemas = site.kube.request("GET", f"/openapi/v3/apis/{API}")["components"]["schemas"]
        return dict(schemas["net.slurm.slinky.v1beta1.Controller"]["properties"]["spec"]["properties"])
    return {}


def refs_have_namespaces(site: Site) -> bool:
    """As in 1.0.0 to 1.0.3 and 1.1.0, where a reference with none finds nothing."""
    return "namespace" in _served_fields(site).get("accountingRef", {}).get("properties", {})


def with_namespaces(wanted: Object, live: Object | None, are_needed: Callable[[], bool]) -> Object:
    fields = dict(wanted["spec"])
    for key in fields.keys() & {"controllerRef", "accountingRef"}:
        # One that has none may be from before the operator's upgrade, or before slurmcd's.
        if (live and "namespace" in (live["spec"].get(key) or {})) or are_needed():
            fields[key] = fields[key] | {"namespace": wanted["metadata"]["namespace"]}
    return {**wanted, "spec": fields}


def in_its_scope(site: Site, wanted: Object) -> Object:
    """Rendering takes each of extraObjects to live in a namespace."""
    with suppress(ApiError):
        if not site.kube.resource(wanted["apiVersion"], wanted["kind"])[1]:
            metadata = {key: each for key, each in wanted["metadata"].items() if key != "namespace"}
            return {**wanted, "metadata": metadata}
    return wanted


def namesakes(site: Site, name: str) -> list[Finding]:
    """The operator looks a Controller's NodeSets up by its name alone."""
    with suppress(ApiError):
        found = site.kube.list(API, "Controller", fields=f"metadata.name={name}", metadata_only=True)
        if others := sorted({each["metadata"]["namespace"] for each in found} - {site.namespace}):
            message = (
                f"There is a Controller {name} in {first_few(others, 3)} too. Slinky's operator then fails "
                "on the NodeSets of both: it rolls none, and makes no Service or disruption budget for them."
            )
            fix = "Give each cluster under one operator a name, or a `release`, of its own."
            return [warning("controller-name-shared", site.origin, message, fix)]
    return []


def unresized_volume(site: Site, spec: ClusterSpec, name: str) -> list[Finding]:
    """The operator sizes the claim only when it makes it."""
    size = spec.values.at("controller.persistence.resources.requests.storage")
    ref = Ref("v1", "PersistentVolumeClaim", site.namespace, f"statesave-{name}-controller-0")
    claim = site.kube.get(ref) if size.origin else None
    has = claim["spec"]["resources"]["requests"]["storage"] if claim else size.text
    if parse_quantity(has) == amount_of(size):
        return []
    message = f"{ref} stays at {has}: the operator does not resize it."
    fix = f"Resize it with kubectl, if its StorageClass allows that, or write {has} here."
    return [warning("volume-not-resized", size.origin or site.origin, message, fix)]


def borrowed_files(site: Site, spec: ClusterSpec) -> Borrowed:
    """These ConfigMaps are read and never written, so that Topograph or anyone else can keep them."""
    borrowed: dict[str, dict[str, SlurmFile]] = {}
    for key in BORROWING:
        value = spec.values.at(key)
        for name in names_in(value):
            borrowed.setdefault(key, {}).update(files_in(site, name.text, value.origin or site.origin))
    return borrowed


def files_in(site: Site, config_map: str, at: Origin) -> dict[str, SlurmFile]:
    found = site.kube.get(Ref("v1", "ConfigMap", site.namespace, config_map))
    if found is None:
        message = (
            f"There is no ConfigMap {config_map} in {site.namespace}, so the controller could not start."
        )
        raise Refusal(error("config-map-missing", at, message, "Create it first, or correct the name."))
    data = found.get("data", {})
    return {name: SlurmFile(text, (at,) * (text.count("\n") + 1)) for name, text in data.items()}


def _made_once(site: Site, rendered: Rendered) -> dict[str, dict[str, str]]:
    """By name, the keys of each Secret that is never rendered, with what they are to hold."""
    of_sunks_values = {keys_name(site.name): {}, sssd_name(site.name): {"sssd.conf": "sssd"}}
    return dict(rendered.details.get(SECRETS, of_sunks_values))


def _secret_refs(resource: Object) -> list[Object]:
    fields = resource["spec"]
    refs = [fields.get(key) for key in ("slurmKeyRef", "jwtKeyRef", "jwtHs256KeyRef", "sssdConfRef")]
    refs += [
        (fields.get("storageConfig") or {}).get("passwordKeyRef"),
        (fields.get("ssh") or {}).get("sssdConfRef"),
    ]
    return [ref for ref in refs if ref and ref.get("name")]


def require_secrets(site: Site, rendered: Rendered, wanted: Object, *, is_first: bool) -> None:
    """Slinky's webhook does not look, and its pods would wait for ever. Keys are made only at first."""
    made = {name for name, keys in _made_once(site, rendered).items() if is_first or "sssd" in keys.values()}
    made |= {each["metadata"]["name"] for each in rendered.objects if each["kind"] == "Secret"}
    made |= {each.name for each in sealed_in(rendered)}
    for ref in (each for each in _secret_refs(wanted) if each["name"] not in made):
        found = site.kube.get(Ref("v1", "Secret", site.namespace, ref["name"])) or {}
        if ref.get("key") not in found.get("data", {}):
            at = rendered.origins.get((wanted["kind"], wanted["metadata"]["name"]), site.origin)
            message = (
                f"{Ref.of(wanted)} needs the key {ref.get('key')} of Secret {ref['name']}, and there is none."
            )
            raise Refusal(error("missing-secret", at, message, "Create it first, or correct its name."))


def ensure_secrets(site: Site, rendered: Rendered, writes: Sequence[Write]) -> None:
    """What is there is never changed, so an sssd.conf is the user's to replace."""
    needed = [each for each in writes if each.is_needed and is_resource(each.wanted)]
    is_first = any(each.ref.kind == "Controller" and each.live is None for each in needed)
    named = {ref["name"] for each in needed for ref in _secret_refs(each.wanted)}
    for name, keys in _made_once(site, rendered).items():
        if not keys and is_first:
            ensure_keys(site)
        elif keys and name in named and (is_first or "sssd" in keys.values()):
            data = {
                key: _LOCAL_USERS if what == "sssd" else secrets.token_hex(512) for key, what in keys.items()
            }
            metadata = {"name": name, "namespace": site.namespace}
            site.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
