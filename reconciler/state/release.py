"""A rendered revision that has passed preflight, stored whole so that it can be restored without Git."""

import base64
import json
import lzma
from dataclasses import dataclass, field
from functools import cached_property

from reconciler.digest import digest
from reconciler.findings import Origin, Refusal, error
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import VOLATILE, Rendered, WorkerSet
from reconciler.slurm.comments import without_comments
from reconciler.slurm.files import SlurmFile
from reconciler.targets.base import Site

FORMAT = 1
RELEASE = "slurmcd.io/release-of"
# Kubernetes' limit on the data of a ConfigMap or Secret.
_MOST_BYTES = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class Release:
    revision: str
    target: str
    sunk: str
    rendered: Rendered
    # What the scratch slurmctld showed, and so what the live one must. None if preflight has not run.
    shown: dict[str, str] | None = None
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """The same for two revisions that differ only in comments."""
        rendered = self.rendered
        files = {name: file.text for name, file in rendered.files.items()}
        details = {key: value for key, value in rendered.details.items() if key != VOLATILE}
        return digest(without_comments([self.target, self.sunk, rendered.objects, files, details]))


def _ref(site: Site, key: str) -> Ref:
    return Ref("v1", "Secret", site.namespace, f"slurmcd-release-{site.name}-{key}")


def pack(site: Site, release: Release) -> Object:
    """A Secret, because a chart's objects or a slurm.conf may hold passwords."""
    rendered = release.rendered
    data = {
        "format": FORMAT,
        **{key: getattr(release, key) for key in ("revision", "target", "sunk", "shown", "partitions")},
        "objects": rendered.objects,
        "files": {name: file.text for name, file in rendered.files.items()},
        "origins": {
            name: [each and (each.file, each.line) for each in file.origins]
            for name, file in rendered.files.items()
            if name.endswith(".conf")
        },
        "controllerImage": rendered.controller_image,
        "controllerPod": rendered.controller_pod,
        "workers": [{key: getattr(each, key) for key in _WORKER_KEYS} for each in rendered.workers],
        "details": rendered.details,
    }
    text = json.dumps(data).encode()
    # Setting up a dictionary that is larger than the text costs more than compressing it.
    packed = lzma.compress(
        text, filters=[{"id": lzma.FILTER_LZMA2, "preset": 2, "dict_size": 4096 + len(text)}]
    )
    if len(packed) > _MOST_BYTES:
        message = f"The rendered cluster takes {len(packed) >> 10} KiB compressed, and the limit is 1 MiB."
        raise Refusal(error("too-large", site.origin, message, "Move large files to an image or a volume."))
    ref = _ref(site, release.digest)
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace, "labels": {RELEASE: site.name}},
        "data": {"release.json.xz": base64.b64encode(packed).decode()},
    }


_WORKER_KEYS = ("name", "image", "conf", "pod")


def fetch(site: Site, key: str) -> Release | None:
    found = site.kube.get(_ref(site, key))
    if found is None:
        return None
    data = json.loads(lzma.decompress(base64.b64decode(found["data"]["release.json.xz"])))
    rendered = Rendered(
        objects=data["objects"],
        files={
            name: SlurmFile(text, tuple(each and Origin(*each) for each in data["origins"].get(name, ())))
            for name, text in data["files"].items()
        },
        controller_image=data["controllerImage"],
        controller_pod=data["controllerPod"],
        workers=[WorkerSet(**each) for each in data["workers"]],
        details=data["details"],
    )
    plain = {key: data[key] for key in ("revision", "target", "sunk", "shown", "partitions")}
    return Release(rendered=rendered, **plain)


def discard_all_but(site: Site, keys: set[str | None]) -> None:
    kept = {_ref(site, key) for key in keys if key}
    for found in site.kube.list(
        "v1", "Secret", site.namespace, labels=f"{RELEASE}={site.name}", metadata_only=True
    ):
        if Ref.of(found) not in kept:
            site.kube.delete(Ref.of(found))
