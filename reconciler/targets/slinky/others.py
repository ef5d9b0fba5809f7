"""NodeSets of our Controller that are not in Git. The operator puts them into slurm.conf all the same."""

from dataclasses import replace

from reconciler.cluster.site import Site
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.slurm.files import SlurmFile
from reconciler.targets.operated import discovery
from reconciler.targets.operated.slinky_api import EXTRA_HEADING
from reconciler.targets.slinky.objects import controller_in, names_of
from reconciler.targets.slinky.resources import lines_of

_MARK = " # Of a NodeSet that is not in Git."


def node_sets_of(site: Site, rendered: Rendered) -> list[Object]:
    return discovery.node_sets_of(site.kube, controller_in(rendered))


def unwanted_sets(site: Site, rendered: Rendered) -> list[Object]:
    """Those that a commit has removed, and those that were never ours."""
    wanted = names_of(rendered, "NodeSet")
    return [each for each in node_sets_of(site, rendered) if each["metadata"]["name"] not in wanted]


def with_other_sets(rendered: Rendered, others: list[Object]) -> Rendered:
    file = rendered.files["slurm.conf"]
    if not others and _MARK not in file.text:
        return rendered
    lines = [line for line in file.lines() if not line[0].endswith(_MARK)]
    at = [text for text, _ in lines].index(EXTRA_HEADING)
    lines[at:at] = [(text + _MARK, None) for each in others for text in lines_of(each)]
    return replace(rendered, files={**rendered.files, "slurm.conf": SlurmFile.from_lines(lines)})
