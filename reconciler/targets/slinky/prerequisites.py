"""What the resources need in the cluster and Git does not hold: the operator, Secrets and others' files."""

from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.findings import Origin, Refusal, error
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render.job_scripts import names_in
from reconciler.render.rendered import Rendered
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.operated.discovery import not_installed
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky.config import BORROWING, Borrowed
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
    """From the API's own description, which anyone may read, unlike the CRD."""
    # It is published a moment after the CRD.
    with suppress(ApiError, KeyError):
        schemas = site.kube.request("GET", f"/openapi/v3/apis/{API}")["components"]["schemas"]
        fields = schemas["net.slurm.slinky.v1beta1.Controller"]["properties"]["spec"]["properties"]
        return next((release for release, field in _FIRST_WITH.items() if field in fields), None)
    return None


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


def require_secrets(site: Site, rendered: Rendered, wanted: Object) -> None:
    """Slinky's webhook does not look, and its pods would wait for ever."""
    fields = wanted.get("spec", {})
    password = fields.get("storageConfig", {}).get("passwordKeyRef")
    for ref in filter(None, [fields.get("jwtKeyRef"), fields.get("jwtHs256KeyRef"), password]):
        if ref["name"] == keys_name(site.name):
            continue
        found = site.kube.get(Ref("v1", "Secret", site.namespace, ref["name"])) or {}
        if ref["key"] not in found.get("data", {}):
            at = rendered.origins.get((wanted["kind"], wanted["metadata"]["name"]), site.origin)
            message = (
                f"{Ref.of(wanted)} needs the key {ref['key']} of Secret {ref['name']}, and there is none."
            )
            raise Refusal(error("missing-secret", at, message, "Create it first, or correct existingSecret."))


def ensure_secrets(site: Site, kinds: set[str]) -> None:
    """Each is made once. What is there is never changed, so sssd.conf is the user's to replace."""
    if "Controller" in kinds:
        ensure_keys(site)
    if "LoginSet" in kinds:
        metadata = {"name": sssd_name(site.name), "namespace": site.namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        site.kube.create({**secret, "stringData": {"sssd.conf": _LOCAL_USERS}})
