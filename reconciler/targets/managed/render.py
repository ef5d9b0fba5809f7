"""A spec as the user section of extraConf. The rest of slurm.conf is known only on the live cluster."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.rendered import Rendered
from reconciler.render.settings import conf_line, in_order, layered, settings_in
from reconciler.render.user_section import user_section
from reconciler.slurm.conf import Directive, parse
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.sections import is_marker
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import size_errors

_BY_OPERATOR = "the operator, which sets it from the Controller"
# Crusoe's guide lists these, and the ones after them too.
OWNED = {
    **dict.fromkeys(("clustername", "slurmuser", "slurmctldhost", "slurmctldport"), _BY_OPERATOR),
    **dict.fromkeys(("slurmdport", "statesavelocation", "slurmdspooldir"), _BY_OPERATOR),
    **dict.fromkeys(("authtype", "credtype", "authalttypes"), "the operator, which holds the keys"),
}
_OWNED_AT_CRUSOE = {
    "nodeset": "the operator, which makes one for each NodeSet",
    **dict.fromkeys(("topologyplugin", "topologyparam"), "Topograph"),
}
# The guide shows it in the block. Whatever else is there is found on the live cluster.
_ALWAYS_IN_BLOCK = "slurmctlddebug"


def render(spec: ClusterSpec) -> Rendered:
    findings: list[Finding] = []
    # Only what the user gave: SUNK's defaults have no place on someone else's cluster.
    given = spec.given.get("slurmConfig").entries
    keys = {key: value for key, value in given.items() if key not in ("cgroupConfig", "namespaceConfig")}
    settings = in_order(layered(settings_in(Value(keys), findings)))
    start, *rest = user_section(spec.extra_conf)
    file = SlurmFile.from_lines([start, *((conf_line(each), each.origin) for each in settings), *rest])
    findings += _marker_errors(file, spec.origin)
    findings += size_errors(file.text, spec.extra_conf.origin(1) or spec.origin)
    for line in parse(file):
        findings += _owned(line, line.origin or spec.origin, OWNED)
        if spec.settings.get("provider").text != "slinky":
            findings += _at_crusoe(line, line.origin or spec.origin)
    for path, each in spec.files.items():
        message = f"files/{path} has no effect on the managed target, which writes only extraConf."
        fix = "Put the file on a volume that the pods share, and name it by that path."
        findings.append(warning("no-effect", each.origin(1) or spec.origin, message, fix))
    details = {"controller": spec.settings.get("controller").text or None, "section": f"{file.text}\n"}
    return Rendered(objects=[], files={"slurm.conf": file}, details=details, findings=findings)


def overridden(line: Directive, at: Origin) -> Finding:
    message = f"{line.key} never takes effect: the operator's block comes later, and sets it too."
    return warning("overridden-by-operator", at, message, "Remove it, or ask the provider to change theirs.")


def _marker_errors(file: SlurmFile, fallback: Origin) -> Iterator[Finding]:
    for text, origin in file.lines():
        if is_marker(text):
            message = "This line marks the operator's block, which has no place in the user section."
            fix = "Keep only the lines above the block."
            yield error("marker-in-section", origin or fallback, message, fix, text)


def _owned(line: Directive, at: Origin, owners: dict[str, str]) -> Iterator[Finding]:
    if owner := owners.get(line.key.lower()):
        yield error("owned-key", at, f"{line.key} belongs to {owner}.", "Remove this line.", line.text)


def _at_crusoe(line: Directive, at: Origin) -> Iterator[Finding]:
    key = line.key.lower()
    yield from _owned(line, at, _OWNED_AT_CRUSOE)
    if key == "partitionname" and line.value.lower() == "all":
        message = "The partition `all` belongs to the operator, and Slurm will not start with two."
        yield error("owned-key", at, message, "Remove this line, or choose another name.", line.text)
    elif key == "partitionname":
        message = (
            f"Partition {line.value} is beside the operator's own, which Crusoe does not promise to keep."
        )
        fix = (
            "Before you rely on it, check that it is still there after the operator next rewrites slurm.conf."
        )
        yield warning("extra-partition", at, message, fix, line.text)
    elif key == _ALWAYS_IN_BLOCK:
        yield overridden(line, at)
