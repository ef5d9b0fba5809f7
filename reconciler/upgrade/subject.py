"""What is rehearsed, loaded as it would be under one release."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reconciler.findings import Origin, Refusal
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.foreign import first_of_slinkys
from reconciler.spec.layers import glance, read_contents
from reconciler.spec.load import load_cluster, load_values
from reconciler.spec.merge import replaced
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value
from reconciler.targets.helm.charts import charts_of
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.plain import is_plain, load_plain
from reconciler.upgrade.products import SLINKY, SLURM, SUNK, Product, product_of

# A layer that changes nothing, but for telling the loader whose values these are.
_SIGN_FILE, _SIGN = "(Slinky's values)", "prologScripts"


@dataclass(frozen=True)
class Subject:
    """A cluster's folder, or else values files in the order of merging."""

    folder: str | None = None
    files: Sequence[str] = ()
    # It came up in a search of the repository, and was not asked for by name.
    is_found: bool = field(default=False, compare=False)

    def load(self, tree: Tree, release: str | None = None, product: Product = SUNK) -> ClusterSpec:
        """With no `release`, under that of `product` which the files name."""
        product = product_of(release) if release else product
        version = release and release.removeprefix(product.prefix)
        if product is SUNK:
            return self._load(tree, sunk=version)
        if product is SLURM and len(self.files) == 1 and is_plain(self.files[0]):
            spec = load_plain(tree, self.files[0])
        else:
            slinky = version if product is SLINKY else None
            spec = _run_by_helm(tree, self._load(tree, slinky=slinky))
            if product is SLINKY and self.folder is None:
                spec = _given_the_doubt(tree, self.files, spec, slinky)
        return replace(spec, slurm=version) if product is SLURM and version else spec

    def _load(self, tree: Tree, *, sunk: str | None = None, slinky: str | None = None) -> ClusterSpec:
        if self.folder is None:
            return load_values(tree, self.files, sunk=sunk, slinky=slinky)
        return load_cluster(tree, self.folder, sunk=sunk, slinky=slinky)


def is_bare(spec: ClusterSpec) -> bool:
    """It has no cluster.yaml, and so no extra.conf or files/."""
    return posixpath.basename(spec.origin.file) != CLUSTER_FILE


def runs_sunk(spec: ClusterSpec) -> bool:
    """Whether SUNK's own charts get these values. Other targets take only some of its defaults."""
    return is_bare(spec) or spec.target == "helm"


def controller_of(spec: ClusterSpec, tree: Tree) -> Value:
    """The manifest, if the subject is a Controller's."""
    if spec.target != "managed" or not is_bare(spec):
        return NULL
    return read_contents(tree, [(spec.origin.file, None)], spec.target)[0].manifest


def has_slinkys_values(spec: ClusterSpec, tree: Tree) -> bool:
    if spec.target != "helm":
        return bool(spec.release)
    files = [(file, None) for file in spec.values_files]
    return first_of_slinkys(glance(read_contents(tree, files, spec.target))) is not None


def _run_by_helm(tree: Tree, spec: ClusterSpec) -> ClusterSpec:
    """The helm target hands its values on unread, and they may be for Slinky's chart."""
    if spec.target != "helm" or not has_slinkys_values(spec, tree):
        return spec
    read = load_values(tree, spec.values_files, slinky=spec.settings.get("slinky").text or None)
    read = replace(read, name=spec.name)
    for chart in (each for each in charts_of(spec) if each.role == "slurm"):
        settings = replaced(read.settings, ["release"], Value.of(chart.name, chart.origin))
        read = replace(read, release=chart.name, namespace=chart.namespace, settings=settings)
    return read


def _given_the_doubt(tree: Tree, files: Sequence[str], spec: ClusterSpec, slinky: str | None) -> ClusterSpec:
    """A few keys that both charts have, or none, may be Slinky's. Just those rely on its default node set."""
    if spec.target != "native" or spec.settings.get("sunk").text:
        return spec
    with suppress(Refusal):
        read = load_values(Draft(tree, {_SIGN_FILE: f"{_SIGN}: {{}}"}), [_SIGN_FILE, *files], slinky=slinky)
        if read.release and not any(each.id == "unknown-key" for each in read.findings):
            at = read.given.origin if read.given.origin != Origin(_SIGN_FILE) else None
            given = replace(replaced(read.given, [_SIGN], None), origin=at)
            own = tuple(file for file in read.values_files if file != _SIGN_FILE)
            return replace(read, given=given, values_files=own)
    return spec
