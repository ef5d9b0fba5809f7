"""Where a cluster's topology comes from: the operator, or files of the user's."""

import posixpath
from dataclasses import dataclass, field

from reconciler.findings import Origin
from reconciler.slurm.files import SlurmFile
from reconciler.spec.value import Value
from reconciler.topology.plan import CONF, YAML
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.repository import TEMPLATED, Manifest


@dataclass(frozen=True)
class Source:
    """Files that reach /etc/slurm together."""

    files: dict[str, SlurmFile]
    # The line of the topology file, and of the etcConfigMap entry that brings it.
    at: Origin
    named_by: Value | None = None
    # Whether the files are keys of a manifest, rather than files of the repository.
    is_inline: bool = False


@dataclass
class Sources:
    found: list[Source] = field(default_factory=list)
    # Entries of etcConfigMap that the repository has no ConfigMap for.
    unseen: list[Value] = field(default_factory=list)


def generation_is_off(crossing: Crossing) -> bool:
    return crossing.given("compute.generateTopology").data is False


def is_generated(crossing: Crossing) -> bool:
    """Whether the 8.2 operator writes the topology."""
    return not generation_is_off(crossing) and not own_sources(crossing).found


def own_sources(crossing: Crossing) -> Sources:
    sources = Sources()
    delivered = dict(crossing.after.files)
    if name := _topology_in(delivered):
        sources.found.append(Source(delivered, delivered[name].origin(1) or crossing.after.origin))
    setting = crossing.given("controller.etcConfigMap")
    for entry in setting.elements or ([setting] if setting.text else []):
        matches = _config_maps(crossing, entry) or _generated_config_maps(crossing, entry)
        sources.found += [source for source in matches if _topology_in(source.files)]
        sources.unseen += [] if matches else [entry]
    if generation_is_off(crossing) and not sources.found:
        beside = {name: posixpath.join(crossing.after.folder, name) for name in (CONF, YAML)}
        sources.found += [source for source in [_of_files(crossing, beside, None)] if source.files]
    return sources


def _topology_in(files: dict[str, SlurmFile]) -> str | None:
    return next((name for name in (CONF, YAML) if name in files), None)


def _config_maps(crossing: Crossing, entry: Value) -> list[Source]:
    def is_named(name: str) -> bool:
        start, templated, _ = name.partition(TEMPLATED)
        end = name.rpartition(TEMPLATED)[2]
        if templated and (start or end):
            return entry.text.startswith(start) and entry.text.endswith(end)
        return name == entry.text

    return [
        _inline(manifest, each.get("data"), entry)
        for manifest in crossing.repository.manifests("ConfigMap")
        for each in manifest.maps()
        if each.get("kind").text == "ConfigMap" and is_named(each.at("metadata.name").text)
    ]


def _inline(manifest: Manifest, data: Value, entry: Value) -> Source:
    files = {name: SlurmFile(value.text) for name, value in data.entries.items()}
    return Source(files, manifest.at(data.get(_topology_in(files) or "")), entry, is_inline=True)


def _generated_config_maps(crossing: Crossing, entry: Value) -> list[Source]:
    """Those that Kustomize makes from files."""
    sources = []
    for manifest in crossing.repository.manifests("configMapGenerator"):
        for generator in manifest.value.get("configMapGenerator").elements:
            if generator.get("name").text == entry.text:
                listed = [each.text.rpartition("=") for each in generator.get("files").elements]
                folder = posixpath.dirname(manifest.file)
                paths = {
                    name or posixpath.basename(path): posixpath.normpath(posixpath.join(folder, path))
                    for name, _, path in listed
                }
                sources.append(_of_files(crossing, paths, entry))
    return sources


def _of_files(crossing: Crossing, paths: dict[str, str], entry: Value | None) -> Source:
    texts = crossing.repository.texts
    files = {name: SlurmFile.from_user(path, texts[path]) for name, path in paths.items() if path in texts}
    return Source(files, Origin(paths.get(_topology_in(files) or "", "")), entry)
