"""A spec as Slinky's custom resources, whether its values are those of Slinky's chart or SUNK's."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.findings import Finding, error
from reconciler.render.rendered import MAX_CONFIG_MAP_BYTES, Rendered
from reconciler.slurm import conf
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.operated.slinky_api import size_errors
from reconciler.targets.slinky import sunk_values
from reconciler.targets.slinky.chart import render as chart
from reconciler.targets.slinky.config import Borrowed, unreachable_scripts
from reconciler.targets.slinky.declared import with_people, with_topology
from reconciler.targets.slinky.objects import RELEASE, SECRETS, controller_in
from reconciler.targets.slinky.releases import OLDEST_SLURM

# Slinky's webhook refuses a longer one.
_LONGEST_CLUSTER_NAME = 40


def render(spec: ClusterSpec, borrowed: Borrowed | None = None) -> Rendered:
    """`borrowed` has the files of the ConfigMaps that SUNK's values name, which only a live cluster knows."""
    if spec.release:
        rendered, made_once = chart.render(spec)
        rendered = replace(rendered, details={RELEASE: spec.release, SECRETS: made_once})
    else:
        rendered = sunk_values.render(spec, borrowed)
    rendered = with_people(spec, with_topology(spec, rendered))
    findings = [*rendered.findings, *unreachable_scripts(spec, rendered.files), *_limits(spec, rendered)]
    return replace(rendered, findings=list(dict.fromkeys(findings)))


def _limits(spec: ClusterSpec, rendered: Rendered) -> Iterator[Finding]:
    controller = controller_in(rendered)
    at = spec.extra_conf.origin(1) or rendered.origins.get(("Controller", controller["metadata"]["name"]))
    yield from size_errors(controller["spec"].get("extraConf", ""), at or spec.origin)
    if spec.slurm < OLDEST_SLURM:
        message = f"Slinky {spec.slinky} needs Slurm {OLDEST_SLURM} or later, and this is {spec.slurm}."
        at = spec.settings.get("slurm").origin or spec.values.at("controller.slurmctld.image").origin
        yield error("slurm-too-old", at or spec.origin, message, "Use a later Slurm, or the native target.")
    if len(name := conf.effective(rendered.files).value("ClusterName")) > _LONGEST_CLUSTER_NAME:
        message = (
            f"Slinky takes a ClusterName of at most {_LONGEST_CLUSTER_NAME} characters, unlike {name[:99]}."
        )
        at = spec.given.get("clusterName").origin
        yield error("bad-name", at or spec.origin, message, "Set a shorter clusterName in the values.")
    for found in (each for each in rendered.objects if each["kind"] == "ConfigMap"):
        sizes = {key: len(str(text).encode()) for key, text in dict(found.get("data") or {}).items()}
        if sum(sizes.values()) > MAX_CONFIG_MAP_BYTES:
            largest = rendered.files.get(max(sizes, key=sizes.__getitem__))
            message = (
                f"The files come to {sum(sizes.values()) >> 10} KiB, "
                f"and a ConfigMap holds {MAX_CONFIG_MAP_BYTES >> 10}."
            )
            fix = "Move large files to an image or a volume."
            yield error("too-large", (largest and largest.origin(1)) or spec.origin, message, fix)
