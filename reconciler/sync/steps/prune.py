"""Delete what we made and no longer want, but never volumes or keys."""

from reconciler.kube import pods
from reconciler.sync.context import Attempt

# Deleting one of these loses data, so it only leaves the inventory.
_KEPT = {"CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Secret"}


def prune(attempt: Attempt) -> None:
    """An object leaves the inventory only once it is gone, so a delete that is refused is tried again."""
    context, record, kube = attempt.context, attempt.context.record, attempt.context.site.kube
    if not (doomed := record.unwanted_by(attempt.rendered)):
        return
    target = attempt.target_of(context.release(record.good))
    target.drain(doomed)
    for ref in reversed(doomed):
        live = None if ref.kind in _KEPT else kube.get(ref)
        if live is not None and pods.annotation(live, "helm.sh/resource-policy") == "keep":
            live = None
        if live is not None and target.owns(live):
            kube.delete(ref, uid=live["metadata"]["uid"])
        record.inventory.remove(ref)
    target.pruned(doomed)
