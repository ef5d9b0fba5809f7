"""The last good list, in the ConfigMaps from which a new pod and a new daemon start."""

from collections.abc import Mapping

from reconciler.cluster.site import Site
from reconciler.components.directory.listing import part_name
from reconciler.kube.ref import Object, Ref
from reconciler.state.directory import LIST_OF


class Storage:
    def __init__(self, site: Site) -> None:
        found = _config_maps(site, metadata_only=False)
        self.parts: dict[str, str] = {
            _part(each): each.get("data", {}).get(_part(each), "") for each in found
        }
        self._versions = _versions(found)

    def keep(self, site: Site, parts: Mapping[str, str]) -> None:
        """Writes those that are new, or that someone has changed or deleted."""
        versions = _versions(_config_maps(site, metadata_only=True))
        for part, text in parts.items():
            if self.parts.get(part) != text or versions.get(part) != self._versions.get(part):
                name, labels = part_name(site.name, part), {LIST_OF: site.name}
                metadata = {"name": name, "namespace": site.namespace, "labels": labels}
                wanted = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {part: text}}
                self._versions |= _versions([site.kube.apply(wanted)])
                self.parts[part] = text
        for part in versions.keys() - parts.keys():
            site.kube.delete(Ref("v1", "ConfigMap", site.namespace, part_name(site.name, part)))
        self.parts = dict(parts)


def _config_maps(site: Site, *, metadata_only: bool) -> list[Object]:
    selector = f"{LIST_OF}={site.name}"
    return site.kube.list("v1", "ConfigMap", site.namespace, labels=selector, metadata_only=metadata_only)


def _part(found: Object) -> str:
    return str(found["metadata"]["name"].rpartition("-")[2])


def _versions(found: list[Object]) -> dict[str, str]:
    return {_part(each): each["metadata"]["resourceVersion"] for each in found}
