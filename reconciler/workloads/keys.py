"""A cluster's keys and passwords. They are made once, in the cluster, and never rendered."""

import base64
import secrets
from collections.abc import Callable

from reconciler.cluster.site import Site
from reconciler.kube.ref import Ref
from reconciler.workloads import layout

_BYTES = {"slurm.key": 1024, "munge.key": 1024, "jwt.key": 32}
# Around the 32 bytes of a P-256 private key, as RFC 5915 encodes it. sshd works out the public key.
_BEFORE_KEY, _AFTER_KEY = bytes.fromhex("30310201010420"), bytes.fromhex("a00a06082a8648ce3d030107")
_P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def ensure_keys(site: Site) -> None:
    _ensure(site, layout.keys_name(site.name), lambda: {k: secrets.token_bytes(n) for k, n in _BYTES.items()})


def ensure_password(site: Site) -> None:
    _ensure(
        site, layout.database_name(site.name), lambda: {layout.PASSWORD_KEY: secrets.token_hex().encode()}
    )


def ensure_host_key(site: Site) -> None:
    _ensure(site, layout.host_key_name(site.name), lambda: {"host.key": _host_key()})


def _host_key() -> bytes:
    number = secrets.randbelow(_P256_ORDER - 1) + 1
    text = base64.b64encode(_BEFORE_KEY + number.to_bytes(32) + _AFTER_KEY)
    label = b"EC PRIVATE KEY"
    return b"-----BEGIN %b-----\n%b\n%b\n-----END %b-----\n" % (label, text[:64], text[64:], label)


def _ensure(site: Site, name: str, make: Callable[[], dict[str, bytes]]) -> None:
    if site.is_new or site.kube.get(Ref("v1", "Secret", site.namespace, name)) is None:
        data = {key: base64.b64encode(value).decode() for key, value in make().items()}
        metadata = {"name": name, "namespace": site.namespace}
        site.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
