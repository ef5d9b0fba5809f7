"""The keys that a cluster's daemons share. They are made once, in the cluster, and never rendered."""

import base64
import secrets

from reconciler.kube.ref import Ref
from reconciler.targets.base import Site
from reconciler.targets.native.layout import keys_name

_BYTES = {"slurm.key": 1024, "munge.key": 1024, "jwt.key": 32}


def ensure_keys(site: Site) -> None:
    ref = Ref("v1", "Secret", site.namespace, keys_name(site.name))
    if site.kube.get(ref) is None:
        data = {name: base64.b64encode(secrets.token_bytes(size)).decode() for name, size in _BYTES.items()}
        metadata = {"name": ref.name, "namespace": ref.namespace}
        site.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
