"""A rendered revision that has passed preflight, stored whole so that it can be restored without Git."""

import lzma
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import Field

from reconciler.digest import digest
from reconciler.findings import Finding, Origin
from reconciler.render.rendered import VOLATILE, Object, Rendered, WorkerSet
from reconciler.slurm.comments import without_comments
from reconciler.slurm.files import SlurmFile
from reconciler.state.stored import Model, Stored


@dataclass(frozen=True, kw_only=True)
class Release:
    revision: str
    target: str
    # The releases that the spec names. Empty where that is not known.
    sunk: str
    slurm: str = ""
    rendered: Rendered
    # What the scratch slurmctld showed, and so what the live one must. Empty or None if it could not say.
    shown: dict[str, str] | None = None
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)
    # Preflight's, which hold for as long as the release runs.
    warnings: list[Finding] = field(default_factory=list)
    # The release of Slurm in each image other than the controller's, as preflight saw it.
    versions: dict[str, str] = field(default_factory=dict)

    def slurm_in(self, image: str | None) -> str:
        """Empty if that has not been seen."""
        if image and image == self.rendered.controller_image:
            return (self.shown or {}).get("SLURM_VERSION", "")
        return self.versions.get(image or "", "")

    @property
    def slurm_of_slurmctld(self) -> str:
        return self.slurm_in(self.rendered.controller_image)

    @property
    def slurm_of_slurmdbd(self) -> str:
        return self.slurm_in(self.rendered.accounting_image)

    @cached_property
    def digest(self) -> str:
        """The same for two revisions that differ only in comments."""
        rendered = self.rendered
        files = {name: file.text for name, file in rendered.files.items()}
        details = {key: value for key, value in rendered.details.items() if key != VOLATILE}
        whole = [self.target, self.sunk, rendered.objects, files, details]
        return digest(without_comments(whole, rendered.files))


class _Workers(Model):
    name: str
    image: str
    conf: str
    pod: Object
    replicas: int | None = None
    usable: dict[str, int] = Field(default_factory=dict)


class _Packed(Stored):
    revision: str
    target: str
    sunk: str
    slurm: str = ""
    shown: dict[str, str] | None = None
    partitions: dict[str, dict[str, str]] = Field(default_factory=dict)
    warnings: list[Finding] = Field(default_factory=list)
    versions: dict[str, str] = Field(default_factory=dict)
    objects: list[Object]
    files: dict[str, str]
    origins: dict[str, list[tuple[str, int] | None]] = Field(default_factory=dict)
    controller_image: str | None
    controller_pod: Object
    workers: list[_Workers]
    details: dict[str, Any]


_OF_RELEASE = ("revision", "target", "sunk", "slurm", "shown", "partitions", "warnings", "versions")
_OF_RENDERED = ("objects", "controller_image", "controller_pod", "details")


def pack(release: Release) -> bytes:
    rendered = release.rendered
    text = _Packed(
        **{key: getattr(release, key) for key in _OF_RELEASE},
        **{key: getattr(rendered, key) for key in _OF_RENDERED},
        files={name: file.text for name, file in rendered.files.items()},
        origins={
            name: [(each.file, each.line) if each else None for each in file.origins]
            for name, file in rendered.files.items()
            if name.endswith(".conf")
        },
        workers=[_Workers.model_validate(vars(each)) for each in rendered.workers],
    ).dump()
    # Setting up a dictionary that is larger than the text costs more than compressing it.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 2, "dict_size": 4096 + len(text)}]
    return lzma.compress(text.encode(), filters=filters)


def unpack(data: bytes, key: str) -> Release:
    """Raises ValueError if it is damaged."""
    try:
        packed = _Packed.load(lzma.decompress(data))
    except lzma.LZMAError as why:
        raise ValueError(why) from None
    rendered = Rendered(
        **{name: getattr(packed, name) for name in _OF_RENDERED},
        files={
            name: SlurmFile(text, tuple(each and Origin(*each) for each in packed.origins.get(name, ())))
            for name, text in packed.files.items()
        },
        workers=[WorkerSet(**dict(each)) for each in packed.workers],
    )
    release = Release(rendered=rendered, **{name: getattr(packed, name) for name in _OF_RELEASE})
    # The record knows it by the digest that it was stored with, however that is worked out today.
    vars(release)["digest"] = key
    return release
