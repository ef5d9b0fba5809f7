"""What a release has of the directory: how to read it, and a volume from which a new pod gets the list."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from reconciler.components.directory.listing import PARTS, part_name
from reconciler.components.directory.settings import settings_of
from reconciler.components.feature import Feature
from reconciler.findings import Finding, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout
from reconciler.workloads.objects import with_mounts

# Those that know the users.
COMPONENTS = (layout.CONTROLLER, layout.ACCOUNTING, layout.LOGIN, layout.REST, layout.WORKER)


def unnamed_directory(spec: ClusterSpec) -> list[Finding]:
    """For values that say how to treat a directory's users, and not where it is."""
    given = spec.given.get("nsscache")
    if given.get("enabled").data is False or Directory.asked_by(spec):
        return []
    message = "nsscache names no directory, so its keys have no effect."
    fix = "Set ldap_uri or scim_base_url under nsscacheConfig.default."
    written = [each.origin for each in given.entries.values() if each.data and each.origin]
    return [warning("no-effect", at, message, fix) for at in written[:1]]


class Directory(Feature):
    name = "directory"

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self.details = asdict(settings_of(spec, self.asked_by(spec) or Value(), findings))
        for group in spec.values.at("login.groups").elements:
            is_in_git = group.get("name").text in spec.settings.get("groups").entries
            if (pods := group.get("userPods")).data is True and not is_in_git:
                message = "Only the users in cluster.yaml get a login pod of their own."
                fix = "Use the group's pod, or declare the group and its users."
                findings.append(warning("no-effect", pods.origin or spec.origin, message, fix))

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        if spec.values.at("nsscache.enabled").data is False:
            return None
        config = spec.given.at("nsscache.nsscacheConfig.default")
        places = [each for each in map(config.get, ("source", "ldap_uri", "scim_base_url")) if each.text]
        return replace(spec.given.get("nsscache"), origin=places[0].origin) if places else None

    def fit(self, component: str, pod: Object) -> None:
        """So a pod knows the users before it takes a job, even while no daemon runs."""
        if component in COMPONENTS:
            names = [part_name(self.spec.name, part) for part in PARTS]
            sources = [{"configMap": {"name": name, "optional": True}} for name in names]
            pod |= with_mounts(
                pod, [("directory", {"projected": {"sources": sources}}, "/etc/slurmcd/directory")]
            )
