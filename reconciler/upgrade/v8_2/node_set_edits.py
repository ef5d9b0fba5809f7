"""The operator no longer patches a NodeSet's spec, and ignores edits to the fields that it derives."""

from collections.abc import Iterator

from reconciler.findings import Finding, info, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.repository import Manifest

ID = "node-set-edits"
_FIX = "Make the change in the values. The effective pod is in the sunk.coreweave.com/rendered annotation."


def rule(crossing: Crossing) -> Iterator[Finding]:
    if not crossing.node_sets:
        return
    message = (
        "Manual edits to the fields of a NodeSet that the operator derives, such as the slurmd image, are "
        "now ignored instead of reverted. Jobs get what the values say."
    )
    yield info(ID, crossing.at(crossing.given("compute.nodes")), message, _FIX)
    for manifest in crossing.repository.manifests("NodeSet"):
        yield from _images_set_in(manifest)


def _images_set_in(manifest: Manifest) -> Iterator[Finding]:
    node_set = manifest.value
    if node_set.get("kind").text == "NodeSet" and node_set.get("apiVersion").text.startswith("sunk."):
        for container in node_set.at("spec.template.spec.containers").elements:
            if container.get("name").text == "slurmd" and (image := container.get("image")).text:
                message = (
                    "The operator picks slurmd's image, so jobs won't run in the one that this NodeSet names."
                )
                yield warning(ID, manifest.at(image), message, _FIX)
