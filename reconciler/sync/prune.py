"""The prune step: delete what we made and no longer want, but never volumes or keys."""

from reconciler.findings import Finding, Origin, error
from reconciler.kube import pods
from reconciler.kube.ref import Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.sync.run import Run
from reconciler.targets.base import Target

# Deleting one of these loses data, so it only leaves the inventory.
_KEPT = {"CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Secret"}


def unwanted(inventory: list[Ref], rendered: Rendered | None) -> list[Ref]:
    wanted = {Ref.of(each).identity for each in rendered.objects} if rendered else set()
    return [ref for ref in inventory if ref.identity not in wanted]


def prune_hazards(new: Rendered, active: Rendered | None, at: Origin) -> list[Finding]:
    if active is None:
        return []
    doomed = unwanted([Ref.of(each) for each in active.objects], new)
    fix = "If that is meant, say so with `slurmcd approve`. Volumes and keys are kept even then."
    found = [
        error("volume-removed", at, f"{ref} and its data would no longer be used.", fix)
        for ref in doomed
        if ref.kind == "PersistentVolumeClaim"
    ]
    if len(doomed) * 2 > len(active.objects) or (doomed and active.workers and not new.workers):
        what = f"{len(doomed)} of {len(active.objects)} objects" if new.workers else "every node set"
        message = f"This would delete {what}: {', '.join(map(str, doomed[:8]))}."
        found.append(error("render-shrank", at, message, fix))
    return found


def prune(run: Run, target: Target, rendered: Rendered | None) -> None:
    """An object leaves the inventory only once it is gone, so a delete that is refused is tried again."""
    kube = run.site.kube
    doomed = unwanted(run.record.inventory, rendered)
    if not doomed:
        return
    target.vacate(doomed)
    for ref in reversed(doomed):
        live = None if ref.kind in _KEPT else kube.get(ref)
        if live is not None and pods.annotation(live, "helm.sh/resource-policy") == "keep":
            live = None
        if live is not None and live["metadata"].get("labels", {}).get(labels.CLUSTER) == run.site.name:
            kube.delete(ref, uid=live["metadata"]["uid"])
        run.record.inventory.remove(ref)
