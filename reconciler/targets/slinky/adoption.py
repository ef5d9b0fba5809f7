"""Taking over the objects of a Helm release with no pod restarted.

The operator copies a resource's labels and annotations to its pods. So those of Helm, Flux and Argo CD stay,
and ours is not added where that would restart one.
"""

import re
from collections.abc import Iterator

from reconciler.cluster.site import Site
from reconciler.findings import Finding, Origin, Refusal, error, warning
from reconciler.kube import pods
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object
from reconciler.kube.write import gitops_owner
from reconciler.render import labels
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.slinky.resources import is_resource

_RELEASE, _NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_MARK = re.compile(
    r"(meta\.)?helm\.sh/|app\.kubernetes\.io/(managed-by|part-of|version|instance)$|\w+\.toolkit\.fluxcd\.io/"
    r"|argocd\.argoproj\.io/|kubectl\.kubernetes\.io/last-applied-configuration$"
)


def _labels(found: Object) -> dict[str, str]:
    return dict(found["metadata"].get("labels", {}))


def was_adopted(live: Object) -> bool:
    managers = {(each["manager"], each["operation"]) for each in live["metadata"].get("managedFields", [])}
    return labels.CLUSTER not in _labels(live) and (FIELD_MANAGER, "Apply") in managers


def is_new_to_us(live: Object) -> bool:
    return labels.CLUSTER not in _labels(live) and not was_adopted(live)


def is_of_release(live: Object, release: str, namespace: str) -> bool:
    """Argo CD and `helm template` leave no word of the release, whose name is in the object's own."""
    if labels.CLUSTER in _labels(live):
        return False
    if pods.annotation(live, _RELEASE):
        return (pods.annotation(live, _RELEASE), pods.annotation(live, _NAMESPACE)) == (release, namespace)
    is_the_charts = _labels(live).get("helm.sh/chart", "").startswith("slurm-")
    is_unmarked = live["kind"] == "Secret" and live["metadata"]["name"].endswith("-sssd-conf")
    return is_the_charts or is_unmarked or was_adopted(live) or bool(gitops_owner(live))


def with_marks(wanted: Object, live: Object | None) -> Object:
    if live is None:
        return wanted
    metadata = _marked(wanted["metadata"], live["metadata"])
    if is_resource(wanted) and wanted["kind"] != "NodeSet" and labels.CLUSTER not in _labels(live):
        metadata["labels"] = {key: each for key, each in metadata["labels"].items() if key != labels.CLUSTER}
    if not is_resource(wanted) or "template" not in wanted["spec"]:
        return {**wanted, "metadata": metadata}
    template, theirs = wanted["spec"]["template"], live["spec"].get("template", {}).get("metadata") or {}
    if marks := _marked(template.get("metadata", {}), theirs):
        template = {**template, "metadata": marks}
    return {**wanted, "metadata": metadata, "spec": {**wanted["spec"], "template": template}}


def _marked(wanted: Object, live: Object) -> Object:
    metadata = dict(wanted)
    for part in ("labels", "annotations"):
        if marks := {key: each for key, each in (live.get(part) or {}).items() if _MARK.match(key)}:
            metadata[part] = marks | wanted.get(part, {})
    return metadata


def helm_findings(site: Site, spec: ClusterSpec, name: str, controllers: list[Object]) -> Iterator[Finding]:
    """`name` is that of our Controller, and `controllers` are all of the namespace's."""
    stated = spec.settings.get("release")
    at = stated.origin or site.origin
    ours = [each for each in controllers if each["metadata"]["name"] == name]
    for found in ours or ([] if stated.text else filter(is_new_to_us, controllers)):
        release = pods.annotation(found, _RELEASE)
        if release not in ("", spec.release):
            raise Refusal(_other_release(found, release, at))
        selector = f"owner=helm,name={release}"
        if release and site.kube.list("v1", "Secret", site.namespace, labels=selector, metadata_only=True):
            message = (
                f"Helm still has its record of {release}, so `helm uninstall` would delete this cluster."
            )
            fix = f"Once it is Live: `kubectl -n {site.namespace} delete secret -l {selector}`."
            yield warning("helm-record-remains", at, message, fix)


def _other_release(controller: Object, release: str, at: Origin) -> Finding:
    message = (
        f"Controller {controller['metadata']['name']} in this namespace is of the Helm release {release}."
    )
    fix = f"To take it over, set `release: {release}` in cluster.yaml. For a second cluster, set another."
    return error("other-release", at, message, fix)
