"""Changes of the node sets, and of the images and resources of slurmctld and slurmdbd."""

from collections.abc import Iterator

from reconciler.plan.words import changes_of
from reconciler.render.rendered import Object, Rendered


def node_changes(old: Rendered | None, new: Rendered) -> Iterator[str]:
    before, after = _parts(old) if old else {}, _parts(new)
    # What was only found running has its parts' names, and little else that is known.
    if old and not old.objects and new.objects:
        before = {name: after.get(name, {}) | _known(facts) for name, facts in before.items()}
    # A release that an older slurmcd has stored lacks the counts. Only a stored one has no origins.
    if old and not old.origins:
        for name in before.keys() & after.keys():
            if before[name].get("replicas") == "":
                before[name]["replicas"] = after[name]["replicas"]
    return changes_of(before, after)


def _known(facts: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in facts.items() if value}


def _parts(rendered: Rendered) -> dict[str, dict[str, str]]:
    found = {
        f"node set {each.name}": {
            "replicas": "" if each.replicas is None else str(each.replicas),
            "image": each.image,
            **_resources(each.pod),
            "definition": each.conf,
        }
        for each in rendered.workers
    }
    if rendered.controller_image:
        found["slurmctld"] = {"image": rendered.controller_image, **_resources(rendered.controller_pod)}
    if image := rendered.accounting_image:
        found["slurmdbd"] = {"image": image}
    return found


def _resources(pod: Object) -> dict[str, str]:
    main = (pod.get("containers") or [{}])[0]
    return {
        f"{name} {kind[:-1]}": str(amount)
        for kind in ("requests", "limits")
        for name, amount in sorted(((main.get("resources") or {}).get(kind) or {}).items())
    }
