"""Two renderings side by side: Slurm's files key by key, the images, and the objects that come or go."""

from collections.abc import Iterator

from reconciler.redaction import HIDDEN, is_secret_key
from reconciler.slurm import conf
from reconciler.targets.operated.slinky_api import MERGED_KEYS
from reconciler.upgrade.rendering import Rendering
from reconciler.upgrade.results import Difference
from reconciler.upgrade.slurm_difference import SLURMS_OWN, UNSET


def rendered_differences(before: Rendering, after: Rendering) -> Iterator[Difference]:
    old, new = _settings(before), _settings(after)
    for subject in old | new:
        yield Difference("Slurm files", subject, old.get(subject, UNSET), new.get(subject, UNSET))
    old, new = _images(before), _images(after)
    yield from (Difference("Images", each, old[each], new[each]) for each in old if each in new)
    old, new = _objects(before), _objects(after)
    for subject in old | new:
        yield Difference("Objects", subject, old.get(subject, "none"), new.get(subject, "deleted"))


def _settings(side: Rendering) -> dict[str, str]:
    found = {}
    for name in ("slurm.conf", "cgroup.conf", "gres.conf"):
        for lines in conf.effective(side.rendered.files, name).settings.values():
            key, value = lines[-1].key, " ".join(each.value for each in lines)
            # Slinky 1.2 sorts these, which changes nothing.
            value = ",".join(sorted(value.split(","))) if key in MERGED_KEYS else value
            found[f"{name}: {key}"] = HIDDEN if is_secret_key(key) else value
    for name, line in side.conf.partitions.items():
        words = (f"{key}={value}" for key, value in line.options)
        found[f"slurm.conf: partition {name}"] = " ".join(each for each in words if each not in SLURMS_OWN)
    return found


def _images(side: Rendering) -> dict[str, str]:
    rendered = side.rendered
    images = {"slurmdbd": rendered.accounting_image, "slurmctld": rendered.controller_image}
    images |= {f"node set {each.name}": each.image for each in rendered.workers}
    return {subject: image for subject, image in images.items() if image}


def _objects(side: Rendering) -> dict[str, str]:
    """The names of the others may hold a digest."""
    kinds = ("NodeSet", "LoginSet", "PriorityClass", "PodDisruptionBudget")
    return {f"{kind} {name}": "exists" for kind in kinds for name in side.of_kind(kind)}
