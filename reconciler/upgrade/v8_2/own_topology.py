"""A topology of the user's own must be a topology.yaml, and one in etcConfigMap stops generation."""

import posixpath
import re
from collections.abc import Iterator
from textwrap import indent

from reconciler.findings import info, warning
from reconciler.render.settings import text_of, value_of
from reconciler.render.user_section import user_settings
from reconciler.topology.plan import CONF, YAML
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Conversion, Difference, FileEdit, Result, Stage, Step
from reconciler.upgrade.v8_2.topology_conversion import converted
from reconciler.upgrade.v8_2.topology_sources import Source, generation_is_off, own_sources

ID = "own-topology-file"
_HARM = "Without it, a job's nodes are no longer chosen close together."


def rule(crossing: Crossing) -> Iterator[Result]:
    sources, is_off = own_sources(crossing), generation_is_off(crossing)
    switch = crossing.given("compute.generateTopology")
    if is_off and not sources.found:
        message = (
            "Topology generation is off, and no topology file was found in the repository. If you supply a "
            "topology.conf, 8.2 needs it as topology.yaml, through controller.etcConfigMap. "
            f"{_HARM}"
        )
        fix = "Put a copy of topology.conf beside the values and rehearse again, to have it converted."
        yield warning(ID, crossing.at(switch), message, fix)
    for entry in [] if is_off else sources.unseen:
        message = (
            f"The ConfigMap {entry.text} is not in the repository. If it holds topology.conf or "
            "topology.yaml, the operator stops generating a topology."
        )
        report = warning if "topo" in entry.text else info
        yield report(ID, crossing.at(entry), message, "Look at its keys with `kubectl describe configmap`.")
    for source in sources.found:
        if source.named_by and not is_off:
            message = (
                f"The ConfigMap {source.named_by.text} holds a topology ({source.at}), so the operator stops "
                "generating one, although compute.generateTopology is true. Jobs are placed by your file, "
                "which does not follow new nodes."
            )
            fix = "Take the file out to keep the generated topology, or set generateTopology: false."
            yield warning(ID, crossing.at(source.named_by), message, fix)
            yield Difference("Slurm files", "topology", "generated", f"from {source.named_by.text}")
        if YAML not in source.files:
            yield from _conversion(crossing, source)


def _conversion(crossing: Crossing, source: Source) -> Iterator[Result]:
    today = crossing.today
    plugin = value_of(user_settings(today), "TopologyPlugin") or text_of(
        today.values.at("slurmConfig.TopologyPlugin")
    )
    at = crossing.given("compute.generateTopology").origin if generation_is_off(crossing) else None
    at = at or source.at
    message = f"The cluster has its own topology.conf ({source.at}), and 8.2 needs it as topology.yaml."
    message += f" {_HARM}"
    try:
        text = converted(source.files, plugin)
    except ValueError as why:
        yield warning(ID, at, f"{message} The file was not converted, since {why}.", "Write topology.yaml.")
        return
    is_delivered = source.is_inline or CONF in crossing.after.files
    supply = "" if is_delivered else ", and supply it through controller.etcConfigMap"
    finding = warning(ID, at, message, f"Add the converted topology.yaml beside it{supply}.")
    edit = _key_for(crossing, source, text) if source.is_inline else _file_for(crossing, source, text)
    yield Advice(finding, edit) if edit else finding
    yield Conversion(str(source.at), YAML, text)
    yield Step(Stage.WATCH, "Compare `scontrol show topology` with what it printed before the upgrade.")


def _file_for(crossing: Crossing, source: Source, text: str) -> FileEdit | None:
    path = posixpath.join(posixpath.dirname(source.at.file), YAML)
    return FileEdit(path, 1, text) if crossing.repository.tree.fingerprint(path) is None else None


def _key_for(crossing: Crossing, source: Source, text: str) -> FileEdit | None:
    """A key just above topology.conf's, where that starts a line of a block."""
    line = crossing.repository.texts[source.at.file].split("\n")[source.at.line - 1]
    if key := re.match(r"""( +)["']?topology\.conf["']?: +[|>]""", line):
        return FileEdit(source.at.file, source.at.line, indent(f"{YAML}: |\n{indent(text, '  ')}", key[1]))
    return None
