"""A spec rendered and checked under one release, for the rules that compare two."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from reconciler.checks.files import check_files, check_plain_files
from reconciler.checks.workers import check_workers
from reconciler.findings import Finding, errors_in
from reconciler.render.rendered import Object, Rendered
from reconciler.slurm import conf
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.helm import render as helm
from reconciler.targets.managed import render as managed
from reconciler.targets.native import render as native
from reconciler.targets.slinky import render as slinky
from reconciler.upgrade.plain import PLAIN

# Not `targets.render`, whose package also leads to the halves that reach Kubernetes.
_RENDERERS: dict[str, Callable[[ClusterSpec], Rendered]] = {
    "helm": helm.render,
    "managed": managed.render,
    "native": native.render,
    "slinky": slinky.render,
    PLAIN: lambda spec: Rendered(objects=[], files={**spec.files, "slurm.conf": spec.extra_conf}),
}


@dataclass(frozen=True)
class Rendering:
    spec: ClusterSpec
    rendered: Rendered

    @classmethod
    def of(cls, spec: ClusterSpec) -> "Rendering":
        return cls(spec, _RENDERERS[spec.target](spec))

    @cached_property
    def conf(self) -> conf.Effective:
        return conf.effective(self.rendered.files)

    @cached_property
    def checked(self) -> list[Finding]:
        """What the static checks say of its Slurm files."""
        spec, rendered = self.spec, self.rendered
        if spec.target == PLAIN:
            return check_plain_files(spec.files, spec.name, spec.slurm, spec.origin)
        sets = [(each.name, each.conf, each.origin) for each in rendered.workers if rendered.controller_image]
        return [
            *check_files(rendered.files, spec.slurm, spec.origin, patched_keys=spec.target == "helm"),
            *check_workers(rendered.files, sets),
        ]

    @cached_property
    def refused(self) -> list[Finding]:
        """The errors in its Slurm files, on which Slurm would not start."""
        return errors_in(check_files(self.rendered.files, self.spec.slurm, self.spec.origin))

    def of_kind(self, kind: str) -> dict[str, Object]:
        """The `spec` of each, by name."""
        found = (each for each in self.rendered.objects if each["kind"] == kind)
        return {each["metadata"]["name"]: each.get("spec", {}) for each in found}

    def said_only_here(self, other: "Rendering") -> list[Finding]:
        """A message may name the release, and is then still the same."""

        def said(side: Rendering) -> dict[tuple[object, ...], Finding]:
            return {
                (each.id, each.severity, each.file, each.line, _timeless(each.message, side.spec)): each
                for each in (*side.rendered.findings, *side.checked)
            }

        theirs = said(other)
        return [finding for key, finding in said(self).items() if key not in theirs]


def _timeless(message: str, spec: ClusterSpec) -> str:
    return message.replace(f"Slurm {spec.slurm}", "").replace(f"Slinky {spec.slinky}", "")
